# Snakemake applies this to every run of the workflow.
rerun-incomplete: true
# The workflow holds its own lock on a run, which the system releases when Snakemake dies.
nolock: true
# Settings and code reach the rules as request files, so times and input lists tell all.
rerun-triggers: [mtime, input]
scheduler: greedy
