# Teach SmolLM2 to route a hotel's calls, from rewards alone. Run it in a clone, which has the prompts:
#
#   heed grpo switchboard-grpo

method: grpo
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset_name: examples/switchboard/train.jsonl
output_dir: runs/switchboard

reward_funcs: regex
reward:
  pattern: '(?P<answer>laundry|kitchen|parking|billing|spa|repairs|taxi|doctor|luggage)'

use_peft: true
lora_target_modules: all-linear
learning_rate: 3e-4
per_device_train_batch_size: 64
num_generations: 8
max_completion_length: 3
max_steps: 40
logging_steps: 5

eval:
  max_completion_length: 3 # the model never learns to stop, and the reward reads the last department named
probe:
  episodes: 0
