# The SFT arms on the quick start's tiny agent, with Cool and Pick Two held out. It needs no model and no data:
#
#   heed study quickstart
#   heed study quickstart --only plain,paper,filter
#
# configs/studies/README.md says what each arm does. Choose settings on the `choose` games, and report the `new` ones.

base: quickstart
output_dir: runs/study-quickstart
seeds: [1, 2, 3]

dataset_name: house:0-4999
task_perturbation: null # each arm gives its own
holdout:
  column: task_type
  values: [pick_cool_then_place_in_recep, pick_two_obj_and_place]
probe:
  run: [replaced, placebo, knockout]
eval.games: {new: house:1000000-1000199, choose: house:2000000-2000199, unusual: null}

arms:
  plain: {}
  paper:
    task_perturbation: {weight: 0.3}
  filter:
    task_perturbation: {weight: 0.3, counterfactual: true, margin: 4}
  swap-random:
    task_perturbation: {weight: 0.3, swap: random}
  swap-removed:
    task_perturbation: {weight: 0.3, swap: removed}
  augmentation:
    augmentation: {paraphrase: 0.5}
  coin:
    coin_weight: 1000 # so that the cap, the NLL, decides
  coin-light:
    coin_weight: 0.05
  relabel:
    augmentation: {relabel: 0.5}
  rename:
    augmentation: {rename: 0.5}
  filter-rename:
    task_perturbation: {weight: 0.3, counterfactual: true, margin: 4}
    augmentation: {rename: 0.5}
  boost:
    prompt: {task_boost: 1}
  observations:
    observation_weight: 0.5
