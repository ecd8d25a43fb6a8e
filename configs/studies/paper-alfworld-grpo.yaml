# The paper's GRPO in ALFWorld, as far as it is published. NOT RUN: heed's tests only check that it loads. It needs a large GPU.
#
#   heed study paper-alfworld-grpo
#   heed study paper-alfworld-grpo model_name_or_path=Qwen/Qwen3-4B output_dir=runs/paper-alfworld-grpo-4b
#
# configs/studies/README.md says which settings are the paper's.

base: alfworld-grpo
output_dir: runs/paper-alfworld-grpo-8b
seeds: [1, 2, 3]

model_name_or_path: Qwen/Qwen3-8B
per_device_train_batch_size: 8
gradient_accumulation_steps: 16
max_completion_length: 512
save_steps: 50
save_total_limit: 1
prompt: {format: stepwise}
chat_template_kwargs: {enable_thinking: false}
max_length: 4096
probe:
  episodes: 32
  run: [replaced, placebo, knockout]
eval:
  episodes: 0
  max_completion_length: 512
  games: {seen: json_2.1.1/valid_seen, unseen: json_2.1.1/valid_unseen}

arms:
  plain:
    task_perturbation: {fraction: 0}
  paper:
    task_perturbation: {fraction: 0.3}
