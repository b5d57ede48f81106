"""The paper's Table 2, over seeds."""


rule fit_variant:
    input:
        request("ablation"),
        request("evaluation"),
        vector_tables,
    output:
        touch(f"{RESULTS}/ablation/{{variant}}/seed-{{seed}}/model/.scored"),
    log:
        f"{LOGS}/fit_variant/{{variant}}.{{seed}}.log",
    threads: cores_per_gpu
    resources:
        mem_mb=lambda wildcards, attempt: 16000 + 16000 * attempt,
        runtime=720,
    params:
        work=WORK,
    shell:
        "{STAGE} ablate {params.work:q} {wildcards.variant} {wildcards.seed} 2>&1 | tee {log:q}"


def variants(wildcards):
    seeds = read_json(Path(request("table")(wildcards)))["seeds"]
    return expand(rules.fit_variant.output[0], **wildcards, variant=VARIANTS, seed=seeds)


rule tabulate:
    input:
        request("table"),
        variants,
    output:
        f"{RESULTS}/ablation/ablation.md",
        f"{RESULTS}/ablation/ablation.json",
    log:
        f"{LOGS}/tabulate.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
    params:
        work=WORK,
    shell:
        "{STAGE} tabulate {params.work:q} 2>&1 | tee {log:q}"
