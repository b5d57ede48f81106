"""Training. Checkpoints and the model are not declared, so that a retry resumes and an earlier model is kept."""


rule fit:
    input:
        request("training"),
        vector_tables,
    output:
        touch(f"{RESULTS}/model/.trained"),
    log:
        f"{LOGS}/fit.log",
    threads: all_cores
    resources:
        mem_mb=lambda wildcards, attempt: 16000 + 16000 * attempt,
        runtime=720,
    params:
        work=WORK,
    shell:
        "{STAGE} train {params.work:q} 2>&1 | tee {log:q}"
