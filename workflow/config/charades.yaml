dataset: {name: charades, videos: data/charades/videos}
frames: 64
model: {preset: paper, anchor_widths: [8, 12, 16, 24, 32, 40]}
training: {epochs: 80}
videos_per_job: 300
