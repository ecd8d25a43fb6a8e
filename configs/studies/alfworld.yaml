# SmolLM2-135M on ALFWorld, with Cool and Pick Two held out. The games are found here or under $ALFWORLD_DATA:
#
#   heed collect alfworld-sft env.games=json_2.1.1/train collect.output=alfworld-expert.parquet
#   heed study alfworld --only plain,chain
#
# It reports the unseen games, by rank and with guidance. dev/play-alfworld plays a run in the other ways.
# Choose settings on the held-out types' games of the train split.

base: alfworld-sft
output_dir: runs/study-alfworld
seeds: [1, 2, 3]

dataset_name: alfworld-expert.parquet
max_steps: 300 # about 0.29M tokens; arms with longer rows take fewer updates
logging_steps: 10
save_steps: 60
save_total_limit: 1
probe:
  episodes: 12
  run: [replaced, placebo, knockout]
  last_step_only: true
env.games: json_2.1.1/train
eval:
  decoding: rank # the paper's agent is shown the admissible commands, which would double these prompts
  guidance: auto
  games: {unseen: json_2.1.1/valid_unseen}
  last_step_only: true # on a CPU the games take about as long as the training

arms:
  plain: {}
  paper:
    task_perturbation: {weight: 0.3}
  contrast:
    task_perturbation: {weight: 0.3, swap: contrast}
  chain:
    augmentation: {chain: 0.5, rename: 0.4}
    max_steps: 240
  filter:
    task_perturbation: {weight: 0.3, counterfactual: true, margin: 1}
  relabel:
    augmentation: {relabel: 0.5}
    max_steps: 190
  rename:
    augmentation: {rename: 0.5}
  new-verb:
    augmentation: {new_verb: 0.7}
