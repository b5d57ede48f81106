dataset: {name: activitynet, videos: data/activitynet/videos}
frames: 200
model: {preset: paper, anchor_widths: [16, 32, 64, 96, 128, 160, 192]}
training: {epochs: 20, batch_size: 128, learning_rate: 8.0e-4, weight_decay: 1.0e-7}
