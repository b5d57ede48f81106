# The paper's model. Its values are the defaults of ModelConfig and TrainingSettings.
model: {preset: paper}
