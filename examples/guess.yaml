# In this folder, with `pip install openenv` done:
#
#   heed inspect guess.yaml
#   heed grpo guess.yaml
#   heed eval runs/guess guess.yaml

model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/guess

openenv:
  command: python guess.py {port}

env:
  games: openenv:0-999 # seeds
  max_steps: 5

num_generations: 8
max_completion_length: 8
learning_rate: 1.0e-5
max_steps: 100

eval:
  games: {new: openenv:1000-1099}
  max_completion_length: 8
