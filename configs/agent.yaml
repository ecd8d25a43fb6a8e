# An agent on your own chat or tool conversations: heed sft agent dataset_name=train.jsonl
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
chat_template_path: with_tools # adds tools to a template that has none
output_dir: runs/agent

use_peft: true
lora_target_modules: all-linear
learning_rate: 1e-3
per_device_train_batch_size: 4
num_train_epochs: 1
logging_steps: 5

# swap=nearest gives the paper's loss instead, and weight=0 plain SFT.
task_perturbation:
  weight: 0.3
  swap: contrast
task:
  allow_guess: true
