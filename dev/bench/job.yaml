# What heed and TRL both train with. Each scenario adds the model, the data and the batch.
learning_rate: 1.0e-5
lr_scheduler_type: constant
max_grad_norm: 1.0
logging_steps: 1
probe: {episodes: 0}
