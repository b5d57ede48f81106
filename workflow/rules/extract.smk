"""Videos to HDF5. The store is not a declared output, so that Snakemake never deletes finished work."""


rule detect:
    output:
        touch(f"{WORK}/stamps/job.{{state}}.detect.{{job}}"),
    log:
        f"{LOGS}/detect/{{state}}.{{job}}.log",
    threads: cores_per_gpu
    resources:
        mem_mb=lambda wildcards, attempt: 16000 * attempt,
        runtime=120,
    params:
        work=WORK,
    shell:
        "{STAGE} extract {params.work:q} {wildcards.job} 2>&1 | tee {log:q}"


rule import_features:
    output:
        touch(f"{WORK}/stamps/job.{{state}}.import.{{job}}"),
    log:
        f"{LOGS}/import_features/{{state}}.{{job}}.log",
    threads: 1
    resources:
        mem_mb=lambda wildcards, attempt: 4000 * attempt,
        runtime=60,
    params:
        work=WORK,
    shell:
        "{STAGE} extract {params.work:q} {wildcards.job} 2>&1 | tee {log:q}"


def planned_jobs(wildcards):
    run, _ = claimed[f"{wildcards.dataset}/{wildcards.run}"]
    stamp = (rules.import_features if run.imported else rules.detect).output[0]
    return [stamp.format(**wildcards, job=job) for job in range(read_json(run.work / "plan.json")["jobs"])]


checkpoint extracted:
    input:
        planned_jobs,
    output:
        touch(f"{WORK}/stamps/extracted.{{state}}"),
    localrule: True
