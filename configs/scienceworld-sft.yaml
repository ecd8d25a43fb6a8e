# Record ScienceWorld's gold paths, fine-tune on them with task-perturbed NLL, and play:
#
#   heed collect scienceworld-sft
#   heed sft scienceworld-sft
#   heed eval runs/scienceworld-sft scienceworld-sft
#
# It needs Java and `pip install './servers[scienceworld]'`: see servers/README.md.
# Add task_perturbation=null, and another output_dir, for the plain SFT baseline.

model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset_name: scienceworld-gold.parquet
output_dir: runs/scienceworld-sft

learning_rate: 1.0e-4
warmup_steps: 0.05
per_device_train_batch_size: 2
num_train_epochs: 1
max_length: 4096

logging_steps: 1
save_steps: 100
save_total_limit: 2

task_perturbation:
  weight: 0.3

probe:
  episodes: 8

openenv:
  command: [heed-scienceworld, --port, "{port}"]
  connections: 8 # each is a JVM
  timeout: 600 # a reset for `heed collect` first solves the task

env:
  games: openenv:train # none of the held-out types
  max_steps: 200 # the gold paths of some types take over 100

collect:
  output: scienceworld-gold.parquet
  episodes: 400 # 0 for all

eval:
  games: {seen: openenv:seen, unseen: openenv:unseen}
  episodes: 16 # of each; 0 for all
  max_completion_length: 32
