# Improve a half-trained quick-start agent with GRPO, in the built-in house:
#
#   heed sft quickstart save_steps=150 output_dir=runs/quickstart-sft
#   heed grpo quickstart-grpo
#   heed grpo quickstart-grpo task_perturbation.fraction=0 output_dir=runs/quickstart-grpo-plain

method: grpo
model_name_or_path: runs/quickstart-sft/checkpoint-150
output_dir: runs/quickstart-grpo

# Many small groups: a model this small learns little from a few games a step.
per_device_train_batch_size: 64
num_generations: 4
loss_type: grpo
learning_rate: 2.0e-4
adam_beta2: 0.95
max_completion_length: 8
max_steps: 160
seed: 1

logging_steps: 10
save_steps: 80

# Most groups of a weak agent lose every game. The stages still tell their episodes apart.
reward_funcs: [env, stages]

task_perturbation:
  fraction: 0.3

env:
  games: house:usual:10000-14999
  max_steps: 20

eval:
  games:
    new: house:usual:1000000-1000199
    unusual: house:unusual:1000000-1000299
