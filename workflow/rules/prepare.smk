"""Downloads, annotations and the plan. They run on the submitting host, since compute nodes are often offline."""


checkpoint demo_data:
    output:
        touch(f"{DEMO}/.version-{DEMO_VERSION}"),
    log:
        "logs/demo/demo_data.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    shell:
        "{STAGE} demo {DEMO:q} 2>&1 | tee {log:q}"


# The files are not declared, so Snakemake never deletes one that a user put there by hand.
checkpoint fetch:
    output:
        touch(f"{WORK}/stamps/fetch.{{what,[a-z]+}}.{{state}}"),
    log:
        f"{LOGS}/fetch/{{what}}.{{state}}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    params:
        work=WORK,
    shell:
        "{STAGE} fetch {params.work:q} {wildcards.what} 2>&1 | tee {log:q}"


checkpoint annotate:
    output:
        touch(f"{WORK}/stamps/annotate.{{state}}"),
    log:
        f"{LOGS}/annotate/{{state}}.log",
    localrule: True
    threads: cpu_count()
    resources:
        mem_mb=2000,
    params:
        work=WORK,
    shell:
        "{STAGE} annotate {params.work:q} 2>&1 | tee {log:q}"


checkpoint plan:
    output:
        touch(f"{WORK}/stamps/plan.{{state}}"),
    log:
        f"{LOGS}/plan/{{state}}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        work=WORK,
    shell:
        "{STAGE} plan {params.work:q} 2>&1 | tee {log:q}"
