# GRPO with and without task perturbation, from one half-trained quick-start agent:
#
#   heed sft quickstart dataset_name=house:0-4999 save_steps=150 output_dir=runs/quickstart-sft
#   heed study quickstart-grpo
#
# That agent has seen all six kinds of task, as a pretrained model might have. GRPO then plays neither Cool nor Pick Two.

base: quickstart-grpo
output_dir: runs/study-quickstart-grpo
seeds: [1, 2, 3]

env.games: house:10000-14999
holdout:
  column: task_type
  values: [pick_cool_then_place_in_recep, pick_two_obj_and_place]
eval.games: {new: house:1000000-1000499, unusual: null}
probe:
  run: [replaced, placebo, knockout]

arms:
  plain:
    task_perturbation: {fraction: 0}
  perturbed:
    task_perturbation: {fraction: 0.3}
