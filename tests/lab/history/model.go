package main

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"
)

type verb int

const (
	get verb = iota
	put
	swap // writes if the key holds what is expected
)

// No value is written twice. A key that does not exist holds "".
type request struct {
	verb                 verb
	key, value, expected string
}

// Every answer tells what the key held before.
type answer struct {
	before   string
	answered bool
}

const never = math.MaxInt64 // when an unanswered request returns: it may take effect at any later time

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(request).key
			byKey[key] = append(byKey[key], operation)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		held, r, a := state.(string), input.(request), output.(answer)
		if a.answered && a.before != held {
			return false, held
		}
		if r.verb == put || r.verb == swap && r.expected == held {
			return true, r.value
		}
		return true, held
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%+v: %+v", input, output) },
}

// withoutUnseen drops the unanswered requests whose value nobody saw. Each of them can come last, so the verdict stays
// the same, while an outage would otherwise double the search with every request that it swallowed.
func withoutUnseen(history []porcupine.Operation) []porcupine.Operation {
	seen := map[string]bool{}
	for _, operation := range history {
		seen[operation.Output.(answer).before] = true
	}
	return slices.DeleteFunc(slices.Clone(history), func(operation porcupine.Operation) bool {
		r := operation.Input.(request)
		return !operation.Output.(answer).answered && (r.verb == get || !seen[r.value])
	})
}
