# GRPO with and without task perturbation, from one half-trained quick-start agent:
#
#   heed sft quickstart dataset_name=house:0-4999 save_steps=150 output_dir=runs/quickstart-sft
#   heed study quickstart-grpo
#
# That agent has seen all six kinds of task, so none is held out here.

base: quickstart-grpo
output_dir: runs/study-quickstart-grpo
seeds: [1, 2, 3]

env.games: house:10000-14999
eval.games: {new: house:1000000-1000499, unusual: null}
probe:
  run: [replaced, placebo, knockout]

arms:
  plain:
    task_perturbation: {fraction: 0}
  perturbed:
    task_perturbation: {fraction: 0.3}
