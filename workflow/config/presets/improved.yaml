# A small ensemble that scores every span. docs/accuracy.md says what each part is worth.
model: {preset: improved, width: 64}
training:
  epochs: 12
  batch_size: 32
  learning_rate: 2.0e-3
  weight_decay: 0.3
  warmup_steps: 30
  schedule: cosine
  keep: last  # the rate has decayed by then, and a small validation split would choose by its noise
