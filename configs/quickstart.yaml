# Train a tiny agent from scratch in the built-in house. It needs no model and no data:
#
#   heed sft quickstart augmentation.relabel=0.3
#   heed sft quickstart task_perturbation.weight=0 output_dir=runs/quickstart-plain
#
# The regulariser alone weakens the houses' shortcut, and relabelling does far more. Relabelling is left
# to the command line so that task_perturbation.weight=0 is plain SFT.

model_name_or_path: scratch:house
dataset_name: house:usual:0-4999 # the expert's episodes in houses where what the agent picks up gives its task away
output_dir: runs/quickstart

learning_rate: 5.0e-3
adam_beta2: 0.95
warmup_steps: 0.05
weight_decay: 0.1
per_device_train_batch_size: 8
max_steps: 600
seed: 1

logging_steps: 20
save_steps: 200

# The paper's loss only preserves the sensitivity of its reference, and an untrained model has none.
# So the margin sets a floor, and the filter applies it only where the swap makes the action wrong.
# The margin must be large to change a greedy action: a well-learned step has an NLL near eps.
task_perturbation:
  weight: 0.3
  counterfactual: true
  margin: 4

env:
  max_steps: 20

eval:
  games:
    new: house:usual:1000000-1000099
    unusual: house:unusual:1000000-1000199 # here it points to another task
  decoding: rank
