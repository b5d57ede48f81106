dataset: {name: tacos, videos: data/tacos/videos}
frames: 200
model: {preset: paper, anchor_widths: [2, 4, 8, 16, 32, 64, 128]}
training: {epochs: 40}
videos_per_job: 16  # 127 long videos
