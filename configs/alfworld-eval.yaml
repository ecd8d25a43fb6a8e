# Play ALFWorld's two validation splits, found here or under $ALFWORLD_DATA:
#
#   heed eval runs/alfworld-sft alfworld-eval
#
# The model ranks the commands that the game allows, with guidance, which is the way of acting that wins the most held-out games.
# Add eval.decoding=free eval.guidance=0 to let it write freely, which is also several times faster.
# A heed run brings its own prompt format and held-out task types.

eval:
  games:
    seen: json_2.1.1/valid_seen
    unseen: json_2.1.1/valid_unseen
  decoding: rank
  guidance: auto
