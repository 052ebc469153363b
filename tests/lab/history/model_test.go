package main

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

func TestVerdicts(t *testing.T) {
	type step struct {
		request
		answer
	}
	write := func(value, before string) step { return step{request{put, "k", value, ""}, answer{before, true}} }
	read := func(value string) step { return step{request{get, "k", "", ""}, answer{value, true}} }
	unanswered := func(value string) step { return step{request{put, "k", value, ""}, answer{}} }
	swapped := func(expected, value, before string) step {
		return step{request{swap, "k", value, expected}, answer{before, true}}
	}
	for name, c := range map[string]struct {
		linearizable bool
		steps        []step
	}{
		"writes in turn":         {true, []step{write("a", ""), write("b", "a"), read("b")}},
		"a lost write":           {false, []step{write("a", ""), write("b", "a"), write("c", "a")}},
		"a stale read":           {false, []step{write("a", ""), write("b", "a"), read("a"), read("b")}},
		"a value from nowhere":   {false, []step{read("a")}},
		"unanswered, never seen": {true, []step{write("a", ""), unanswered("b"), read("a")}},
		"unanswered, seen late":  {true, []step{unanswered("b"), write("a", ""), read("b")}},
		"unanswered, seen, lost": {false, []step{unanswered("b"), read("b"), read("")}},
		"a refused swap":         {true, []step{write("a", ""), swapped("", "b", "a"), read("a")}},
		"a lost swap":            {false, []step{write("a", ""), swapped("a", "b", "a"), read("a")}},
	} {
		var history []porcupine.Operation
		for i, s := range c.steps {
			operation := porcupine.Operation{Input: s.request, Output: s.answer, Call: int64(2 * i), Return: never}
			if s.answered {
				operation.Return = operation.Call + 1
			}
			history = append(history, operation)
		}
		if porcupine.CheckOperations(registers, withoutUnseen(history)) != c.linearizable {
			t.Errorf("%s: linearizable should be %v", name, c.linearizable)
		}
	}
}
