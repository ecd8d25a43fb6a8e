//go:build !amd64

package native

func supported() []instructionSet { return []instructionSet{portable} }
