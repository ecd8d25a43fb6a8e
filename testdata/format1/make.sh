#!/usr/bin/env bash
# Makes one of the run folders here: make.sh HEED NAME. They stand for the runs that users have, so never make one again
# to mend a test; a new format gets a folder beside this one.
#
# Each keeps its first checkpoint and the log of all four steps, which a resume must repeat.
# model/ has the tokenizer of ../models/llama, and the weights of model.RandomWeights(config, 1, 0.5).
set -euo pipefail
heed=$(realpath "$1") name=$2 here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp -r "$here/model" "$here/episodes.jsonl" "$scratch"
cd "$scratch"
printf '%s\n' 'model_name_or_path: model' 'device: cpu' 'learning_rate: 0.03' 'max_steps: 4' 'save_steps: 1' 'logging_steps: 1' \
  'per_device_train_batch_size: 4' 'probe: {episodes: 0}' "output_dir: $name" >job.yaml
case $name in
sft) "$heed" sft job.yaml dataset_name=episodes.jsonl task_perturbation.weight=0.3 ;;
lora) "$heed" sft job.yaml dataset_name=episodes.jsonl use_peft=true lora_r=2 lora_alpha=4 lora_dropout=0.1 ;;
grpo) # one round of four steps, so the checkpoint holds its samples
  "$heed" grpo job.yaml env.games=house:0-9 env.max_steps=1 rollout.decoding=constrained max_completion_length=16 num_generations=4 \
    steps_per_generation=2 num_iterations=2 beta=0.1 task_perturbation.fraction=0.5 reward_funcs=regex 'reward.pattern=[a-k]$' ;;
esac
rm -r "$name"/{checkpoint-{2,3,4},report.html,.heed-lock}
mv -T "$name" "$here/$name"
