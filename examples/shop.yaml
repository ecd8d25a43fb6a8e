# In this folder, with `pip install openenv` done. The model's chat template must know tools, as Qwen's and Llama 3's do.
#
#   heed collect shop.yaml
#   heed sft shop.yaml
#   heed eval runs/shop shop.yaml
#   heed grpo shop.yaml dataset_name=null model_name_or_path=runs/shop/checkpoint-100 output_dir=runs/shop-grpo

model_name_or_path: Qwen/Qwen2.5-0.5B-Instruct
dataset_name: shop.parquet
output_dir: runs/shop
max_steps: 100

openenv:
  command: python shop.py {port}

env:
  games: openenv:0-999 # seeds
  max_steps: 4

collect:
  output: shop.parquet

eval:
  games: {new: openenv:1000-1099}
  max_completion_length: 96
