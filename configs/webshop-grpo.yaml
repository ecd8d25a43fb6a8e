# GRPO with task perturbation in your installation of WebShop:
#
#   heed grpo webshop-grpo openenv.directory=path/to/WebShop
#   heed eval runs/webshop-grpo webshop-grpo openenv.directory=path/to/WebShop
#
# It needs `pip install ./servers` in WebShop's Python environment: see servers/README.md.
# Add task_perturbation=null, and another output_dir, for the plain GRPO baseline.

method: grpo
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct # better, a model that already shops
output_dir: runs/webshop-grpo

# The paper's group, KL weight, rate and share of swaps.
num_generations: 8
beta: 0.01
learning_rate: 1.0e-6
task_perturbation:
  fraction: 0.3

per_device_train_batch_size: 16
max_steps: 200
max_length: 4096
max_completion_length: 128

logging_steps: 1
save_steps: 50
save_total_limit: 2

probe:
  episodes: 8

openenv:
  command: [heed-webshop, --port, "{port}", --products, "1000"]

env:
  games: openenv:train # none of the held-out categories
  max_steps: 15

eval:
  games: {seen: openenv:seen, unseen: openenv:unseen}
  episodes: 64 # of each; 0 for all
  max_completion_length: 128
