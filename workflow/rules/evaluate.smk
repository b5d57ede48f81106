"""Scores and the report."""


rule evaluate:
    input:
        request("evaluation"),
        rules.fit.output,
    output:
        f"{RESULTS}/predictions.jsonl",
        f"{RESULTS}/metrics.json",
        f"{RESULTS}/examples.json",
    log:
        f"{LOGS}/evaluate.log",
    threads: all_cores
    resources:
        mem_mb=lambda wildcards, attempt: 16000 * attempt,
        runtime=lambda wildcards, attempt: 60 * attempt,
    params:
        work=WORK,
    shell:
        "{STAGE} evaluate {params.work:q} 2>&1 | tee {log:q}"


rule write_report:
    input:
        request("report"),
        rules.evaluate.output,
    output:
        f"{RESULTS}/report.html",
    log:
        f"{LOGS}/write_report.log",
    threads: 1
    resources:
        mem_mb=4000,
        runtime=20,
    params:
        work=WORK,
    shell:
        "{STAGE} report {params.work:q} 2>&1 | tee {log:q}"
