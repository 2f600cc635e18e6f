package result

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestTallyKeepsTheFirstFailure(t *testing.T) {
	r := Report{Status: Skip}
	for i, status := range []Status{Skip, Pass, Fail, Pass, Fail, Skip} {
		r.Add(Result{Name: "trace", Status: status, Round: i + 1})
	}
	if got := r.Checks[0]; r.Status != Fail || !got.Flaky || got.Round != 3 || got.Passed != 2 || !slices.Equal(got.FailedRounds, []int{3, 5}) {
		t.Errorf("got %+v", r)
	}
}

func TestMeasurementsAreKeysOfTheCheck(t *testing.T) {
	for measurements, end := range map[string]string{
		``: `"flaky":false}`, `{}`: `"flaky":false}`, `{"faults":{"fired":2}}`: `"flaky":false,"faults":{"fired":2}}`,
	} {
		got, err := json.Marshal(Tally{Result: Result{Name: "faults", Measurements: json.RawMessage(measurements)}})
		if err != nil || !strings.HasPrefix(string(got), `{"name":"faults",`) || !strings.HasSuffix(string(got), end) {
			t.Errorf("with %q: got %s, %v", measurements, got, err)
		}
	}
}
