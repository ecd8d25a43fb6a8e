# Finish a half-trained quick-start agent with GRPO, in the built-in house:
#
#   heed sft quickstart max_steps=150 output_dir=runs/half
#   heed grpo quickstart-grpo
#   heed grpo quickstart-grpo task_perturbation.fraction=0 output_dir=runs/quickstart-grpo-plain

method: grpo
model_name_or_path: runs/half/checkpoint-150
output_dir: runs/quickstart-grpo

learning_rate: 5.0e-4
adam_beta2: 0.95
per_device_train_batch_size: 32 # 4 groups
num_generations: 8
max_completion_length: 8
max_steps: 200
seed: 1

logging_steps: 10
save_steps: 50

task_perturbation:
  fraction: 0.3

rollout:
  decoding: constrained

env:
  games: house:10000-14999
  max_steps: 20

eval:
  games: {new: house:1000000-1000199}
  decoding: rank
