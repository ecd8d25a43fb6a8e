# The paper's SFT on WebShop, as far as it is published. NOT RUN: heed's tests only check that it loads. It needs a large GPU.
#
#   heed study paper-webshop-sft openenv.directory=path/to/WebShop
#   heed study paper-webshop-sft openenv.directory=path/to/WebShop model_name_or_path=Qwen/Qwen3-4B output_dir=runs/paper-webshop-sft-4b
#
# configs/studies/README.md says which settings are the paper's.

output_dir: runs/paper-webshop-sft-8b
seeds: [1, 2, 3]

model_name_or_path: Qwen/Qwen3-8B
dataset_name: webshop-episodes.parquet # yours, with no episode of a held-out category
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
  games: {seen: openenv:seen, unseen: openenv:unseen}
openenv:
  command: [heed-webshop, --port, "{port}", --products, "1000"]
env:
  max_steps: 15

arms:
  plain: {}
  # These two need a table of paraphrases, which heed does not ship; --only plain,paper does without.
  augmentation:
    augmentation: {paraphrase: 0.5, paraphrase_table: webshop-paraphrases.jsonl}
  coin:
    coin_weight: 1000 # so that the cap, the NLL, decides
    augmentation: {paraphrase_table: webshop-paraphrases.jsonl}
  paper:
    task_perturbation: {weight: 0.3}
