"""Word and label vectors."""


rule embed_queries:
    input:
        request("words"),
    output:
        f"{WORK}/words.safetensors",
    log:
        f"{LOGS}/embed_queries.log",
    threads: all_cores
    resources:
        mem_mb=lambda wildcards, attempt: 8000 * attempt,
        runtime=30,
    params:
        work=WORK,
    shell:
        "{STAGE} embed {params.work:q} words 2>&1 | tee {log:q}"


rule embed_labels:
    input:
        request("labels"),
    output:
        f"{WORK}/labels.safetensors",
    log:
        f"{LOGS}/embed_labels.log",
    threads: 1
    resources:
        mem_mb=lambda wildcards, attempt: 16000 * attempt,
        runtime=30,
    params:
        work=WORK,
    shell:
        "{STAGE} embed {params.work:q} labels 2>&1 | tee {log:q}"


def vector_tables(wildcards):
    has_labels = Path(request("labels")(wildcards)).exists()  # imported features have none
    return rules.embed_queries.output + (rules.embed_labels.output if has_labels else [])
