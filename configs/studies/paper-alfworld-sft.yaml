# The paper's SFT on ALFWorld, as far as it is published. NOT RUN: heed's tests only check that it loads. It needs a large GPU.
#
#   heed collect alfworld-sft env.games=json_2.1.1/train collect.output=alfworld-expert.parquet
#   heed study paper-alfworld-sft
#   heed study paper-alfworld-sft model_name_or_path=Qwen/Qwen3-4B output_dir=runs/paper-alfworld-sft-4b
#
# configs/studies/README.md says which settings are the paper's.

base: alfworld-sft
output_dir: runs/paper-alfworld-sft-8b
seeds: [1, 2, 3]

model_name_or_path: Qwen/Qwen3-8B
dataset_name: alfworld-expert.parquet
num_train_epochs: 5
learning_rate: 1.0e-5
per_device_train_batch_size: 1
gradient_accumulation_steps: 16
warmup_steps: 0
save_strategy: epoch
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
  plain: {}
  augmentation:
    augmentation: {paraphrase: 0.5}
  coin:
    coin_weight: 1000 # so that the cap, the NLL, decides
  paper:
    task_perturbation: {weight: 0.3}
