# Generated videos, small enough for two cores. It shows that the pipeline learns; it is not a benchmark.
dataset:
  name: demo
  videos: data/demo/videos
  train: data/demo/train.csv
  val: data/demo/val.csv
  test: data/demo/test.csv
frames: 32
detector: {name: facebook/detr-resnet-50, boxes: 6, short_side: 240}
vectors: {glove: learn, fasttext: learn}
model: {preset: paper, width: 48, steps: 1, dropout: 0.0}
training: {epochs: 8, batch_size: 32, learning_rate: 3.0e-3, schedule: cosine}
videos_per_job: 200
