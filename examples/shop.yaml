# In this folder, with `pip install openenv` done. The model's chat template must know tools, as Qwen's and Llama 3's do.
#
#   heed inspect shop.yaml method=grpo
#   heed collect shop.yaml
#   heed sft shop.yaml dataset_name=shop.parquet
#   heed grpo shop.yaml model_name_or_path=runs/shop/checkpoint-100 output_dir=runs/shop-grpo
#   heed eval runs/shop-grpo shop.yaml

model_name_or_path: Qwen/Qwen2.5-0.5B-Instruct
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
