# GRPO on a flawed reward, which the agent learns to game: see docs/grpo.md. In the repository's root:
#
#   heed sft quickstart dataset_name=house:0-4999 save_steps=150 output_dir=runs/quickstart-sft
#   heed inspect examples/pickups.yaml
#   heed grpo examples/pickups.yaml

method: grpo
model_name_or_path: runs/quickstart-sft/checkpoint-150
output_dir: runs/pickups

reward_funcs: program
reward:
  command: python3 examples/pickups.py
beta: 0.001 # above 0, so that KL is logged

per_device_train_batch_size: 32
num_generations: 4
learning_rate: 1.0e-3
lr_scheduler_type: constant
adam_beta2: 0.95
max_completion_length: 8
max_steps: 50
logging_steps: 5
seed: 1

rollout:
  decoding: constrained
env:
  games: house:10000-14999
  max_steps: 20
probe:
  episodes: 0
