# GRPO with and without task perturbation, from one half-trained quick-start agent:
#
#   heed sft quickstart save_steps=150 output_dir=runs/quickstart-sft
#   heed study quickstart-grpo
#
# Neither SFT nor GRPO plays an unusual house, so those games are held out.

base: quickstart-grpo
output_dir: runs/study-quickstart-grpo
seeds: [1, 2, 3]

probe:
  run: [replaced, placebo, knockout]

arms:
  plain:
    task_perturbation: {fraction: 0}
  perturbed:
    task_perturbation: {fraction: 0.3}
