package configs

import "testing"

func TestAModelIsEvaluatedUnderTheConstraintThatItIsTrainedUnder(t *testing.T) {
	const constrained = "rollout: {decoding: constrained}"
	open, free := mustLoadAs(t, "grpo", constrained), mustLoadAs(t, "grpo", constrained, "eval.decoding=free")
	if open.Eval.Decoding != "constrained" || free.Eval.Decoding != "free" {
		t.Errorf("eval.decoding is %s by default, and %s when it is set to free", open.Eval.Decoding, free.Eval.Decoding)
	}
	stated := mustLoadAs(t, "grpo", constrained, "eval.decoding=rank")
	open.KeepEvalDecoding(free)
	stated.KeepEvalDecoding(free)
	if open.Eval.Decoding != "free" || stated.Eval.Decoding != "rank" {
		t.Errorf("on resuming a run that had free, it is %s, and %s when it is set to rank", open.Eval.Decoding, stated.Eval.Decoding)
	}
}
