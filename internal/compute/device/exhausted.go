package device

import (
	"fmt"
	"regexp"
	"strings"
)

// exhausted matches XLA's report of a failed allocation to the end of its line, after which a GPU's lists every buffer.
// go-xla keeps only the text of an error: code 8 is RESOURCE_EXHAUSTED, which the CPU plugin may wrap in another.
var exhausted = regexp.MustCompile(`PJRT error \(code=(?:8\): (.*)|\d+\): (.*(?:RESOURCE_EXHAUSTED|Out of memory).*))`)

const advice = `Any of these needs less:
  use_peft=true, which keeps gradients and moments only for an adapter, and needs no second copy as a reference
  activation_checkpointing=true
  a lower per_device_train_batch_size, with gradient_accumulation_steps raised to match
  a lower max_length or, where episodes are played, fewer of them at once and shorter responses
  a smaller model
On a GPU, see with nvidia-smi whether another process holds its memory`

// advise replaces an error that says that memory ran out, and returns any other as it is.
func advise(err error) error {
	match := exhausted.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	return fmt.Errorf("the device is out of memory (XLA: %s)\n%s", strings.TrimSpace(match[1]+match[2]), advice)
}
