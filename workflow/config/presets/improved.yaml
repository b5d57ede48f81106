# HVSARN with both levels and both memories, and what helps it on small datasets. docs/accuracy.md says what each
# part is worth. A null is chosen to suit the data.
model:
  preset: improved
  width: 32
  evidence_width: 32
  steps: 1
  dropout: 0.15
  members: 3
  sentence_encoder: bag
  feature_dropout: null
  centre_videos: null
  relative_edges: true
  readout: product
  pooled_nodes: null
  self_similarity: true
  head: spans
  relevance: null
training:
  epochs: null
  batch_size: 32
  learning_rate: 4.0e-3
  weight_decay: 0.2
  warmup_steps: 30
  schedule: cosine
  keep: last  # the rate has decayed by then, and a small validation split would choose by its noise
