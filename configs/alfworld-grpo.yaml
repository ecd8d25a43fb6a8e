# GRPO with task perturbation on ALFWorld's training games, found here or under $ALFWORLD_DATA:
#
#   heed grpo alfworld-grpo model_name_or_path=runs/alfworld-sft/checkpoint-N
#
# Start from an SFT checkpoint: a small model that has not seen ALFWorld wins nothing, and so learns nothing.
# Add task_perturbation=null, and another output_dir, for the plain GRPO baseline.

method: grpo
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/alfworld-grpo

# The rate, the group, the KL, the penalty and the step limit are the paper's.
learning_rate: 1.0e-6
per_device_train_batch_size: 8 # one group
num_generations: 8
beta: 0.01
max_completion_length: 32
max_steps: 150

logging_steps: 1
save_steps: 10
save_total_limit: 2

task_perturbation:
  fraction: 0.3

rollout:
  format_penalty: 0.1

env:
  games: json_2.1.1/train
  max_steps: 30

# Cool and Pick Two, as in the paper.
holdout:
  column: task_type
  values: [pick_cool_then_place_in_recep, pick_two_obj_and_place]

probe:
  episodes: 8
