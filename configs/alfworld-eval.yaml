# Play ALFWorld's two validation splits, found here or under $ALFWORLD_DATA:
#
#   heed eval runs/alfworld-sft alfworld-eval
#
# Add eval.decoding=rank eval.guidance=auto for the way of acting that wins most held-out games.
# A heed run brings its own prompt format and held-out task types.

eval:
  games:
    seen: json_2.1.1/valid_seen
    unseen: json_2.1.1/valid_unseen
  decoding: free
