# Train a locator of a half-trained quick-start agent's first mistakes:
#
#   heed sft quickstart dataset_name=house:0-4999 save_steps=150 output_dir=runs/quickstart-sft
#   heed eval runs/quickstart-sft/checkpoint-150 eval.games.train=house:10000-15999 -o played
#   heed label played/train.jsonl -o steps.jsonl
#   heed sft quickstart-locator
#   heed eval runs/quickstart-sft/checkpoint-150 --locator runs/quickstart-locator --backtrack

model_name_or_path: runs/quickstart-sft/checkpoint-150 # the agent itself, which already reads the house's words
dataset_name: steps.jsonl
output_dir: runs/quickstart-locator

learning_rate: 3.0e-3
adam_beta2: 0.95
warmup_steps: 0.05
weight_decay: 0.1
per_device_train_batch_size: 16
num_train_epochs: 4 # after 2, false alarms still vary much with the seed
seed: 1

logging_steps: 150

# A locator reads an episode as one conversation, however its agent was prompted. It takes no action for the probes to measure.
prompt:
  format: conversation
probe:
  episodes: 0
