# Fine-tune a small model on ALFWorld's expert episodes:
#
#   heed sft alfworld-sft dataset_name=expert_train.parquet
#
# This is plain SFT, since no regulariser has been shown to win more games with this model (docs/results.md).
# Add task_perturbation.weight=0.3, and another output_dir, for the paper's loss.
# Add eval.games.unseen=json_2.1.1/valid_unseen to play those games at each checkpoint.

model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset_name: path/to/episodes.parquet # yours, with messages and task_type columns
output_dir: runs/alfworld-sft

learning_rate: 1.0e-4
warmup_steps: 0.05 # of the run
per_device_train_batch_size: 2
num_train_epochs: 1

logging_steps: 1
save_steps: 100
save_total_limit: 2

# Cool and Pick Two, as in the paper.
holdout:
  column: task_type
  values: [pick_cool_then_place_in_recep, pick_two_obj_and_place]

probe:
  episodes: 8
