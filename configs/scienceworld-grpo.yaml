# GRPO with task perturbation in ScienceWorld, from the model that scienceworld-sft trains:
#
#   heed grpo scienceworld-grpo
#   heed eval runs/scienceworld-grpo scienceworld-grpo
#
# It needs Java and `pip install './servers[scienceworld]'`: see servers/README.md.
# Add task_perturbation=null, and another output_dir, for the plain GRPO baseline.

method: grpo
model_name_or_path: runs/scienceworld-sft
output_dir: runs/scienceworld-grpo

# The paper's group, KL weight, rate, share of swaps and step limit.
num_generations: 8
beta: 0.01
learning_rate: 1.0e-6
task_perturbation:
  fraction: 0.3
env:
  games: openenv:train # none of the held-out types
  max_steps: 30

per_device_train_batch_size: 16
max_steps: 200
max_length: 4096
max_completion_length: 32

logging_steps: 1
save_steps: 50
save_total_limit: 2

probe:
  episodes: 8

openenv:
  command: [heed-scienceworld, --port, "{port}"]
  connections: 8 # each is a JVM
  timeout: 600 # a reset for the probe set's gold paths first solves the task

eval:
  games: {seen: openenv:seen, unseen: openenv:unseen}
  episodes: 32 # of each; 0 for all
  max_completion_length: 32
