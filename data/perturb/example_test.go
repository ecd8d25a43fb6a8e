package perturb_test

import (
	"fmt"

	"github.com/heed/heed/data/perturb"
)

func ExampleIndex_Nearest() {
	index := perturb.NewIndex([]string{
		"heat some mug and put it in cabinet.",
		"Heat some mug and put it in cabinet",
		"cool some mug and put it in cabinet.",
		"cool some egg and put it in cabinet.",
		"look at book under the desklamp.",
	})
	for _, task := range index.Nearest("heat some mug and put it in cabinet.", 2, 42, nil) {
		fmt.Println(task)
	}
	// Output:
	// cool some mug and put it in cabinet.
	// cool some egg and put it in cabinet.
}
