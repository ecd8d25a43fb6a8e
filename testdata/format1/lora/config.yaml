method: sft
model_name_or_path: /tmp/tmp.l6cc7KwIBb/model
model_revision: main
chat_template: null
eos_token: null
chat_template_kwargs: null
dataset_name: /tmp/tmp.l6cc7KwIBb/episodes.jsonl
max_length: 512
max_observation_length: null
per_device_train_batch_size: 4
gradient_accumulation_steps: 1
num_train_epochs: 3
max_steps: 4
learning_rate: 0.03
lr_scheduler_type: linear
lr_scheduler_kwargs: null
warmup_steps: 0
weight_decay: 0
adam_beta1: 0.9
adam_beta2: 0.999
adam_epsilon: 1.0e-08
max_grad_norm: 1
seed: 42
on_non_finite: stop
output_dir: lora
run_name: null
logging_strategy: steps
logging_first_step: false
logging_steps: 1
report_to: null
save_strategy: steps
save_steps: 1
save_minutes: null
save_total_limit: null
resume_from_checkpoint: null
device: cpu
xla_plugin: null
bf16: false
check_memory: true
eval_strategy: "no"
eval_steps: null
eval_delay: 0
eval_on_start: false
per_device_eval_batch_size: 8
datasets: null
dataset_config: null
dataset_train_split: train
dataset_test_split: test
test_split_size: null
on_bad_row: stop
assistant_only_loss: null
completion_only_loss: null
use_peft: true
lora_r: 2
lora_alpha: 4
lora_dropout: 0.1
lora_target_modules: null
use_rslora: false

task:
  column: task
  pattern: null
  allow_guess: false

task_perturbation:
  weight: 0
  neighbours: 10
  eps: 0.01
  margin: null
  reference: null
  swap_column: null
  same_column: null
  counterfactual: false

prompt:
  format: conversation
  history: 2
  template: null

holdout:
  column: null
  values: null

probe:
  episodes: 0
  dataset: null
  run: null
  swap_column: null
  wrong_column: null
  paraphrases: null
  boost: 2

env:
  games: null
  max_steps: 50

eval:
  games: null
  episodes: null
  batch_size: 32
  decoding: free
  temperature: 0
  top_k: 0
  top_p: 1
  max_completion_length: 64

collect:
  policy: expert
  episodes: null
  output: episodes.parquet
  keep_lost: false

columns:
  messages: null
  prompt: null
  completion: null

openenv:
  url: null
  command: null
  directory: null
  connections: 32
  timeout: 60
  start_timeout: 300
  wait: 60
  reset: null
  action_field: null
  calls_field: null
  observation_field: null
  task_field: null
  task_type_field: null
  system_field: null
  admissible_field: null
  won_field: null
  tools_field: null
  results_field: null
  expert_field: null

heed:
  format: 1
  versions:
    go: go1.26.8
    go-xla: v0.2.2
    gomlx: v0.27.2
    heed: "(devel)"
    pjrt: "cpu 0.81"
    xla_cpu_plugin: xla_cpu_pjrt-0.0.1
  fingerprints:
    data: "9eb75ea54f6257871433587d1b5a05919c13ed1455eeb0e386d938936cd53928"
    model: "sha256:15f668da57e4a42190650f93560ffa1b50c921c531b49922dbf142255092902c"
    tokenizer: "sha256:6516ae65418ca4b46c7b4be2dcded9be15951987547e633ebbaefee027ba84f4"
  commits: null
