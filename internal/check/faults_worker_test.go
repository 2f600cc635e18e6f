package check

import (
	"slices"
	"testing"
)

func TestAStrayAllocationHidesNoneOfAWorkers(t *testing.T) {
	own := []int64{512, 512, 192, 512, 192, 1024, 96, 192} // cm_work_handler's, in Linux 6.12
	const stray = 1312
	for disturbed := range 2 * len(own) { // 0 for no connection
		connections, failed := 0, make([]bool, len(own))
		err := failAt(func(space int64) (int64, error) {
			if connections++; connections == disturbed {
				if space <= stray {
					return space, nil
				}
				space -= stray
			}
			for i, size := range own {
				if space <= size {
					failed[i] = true
					break
				}
				space -= size
			}
			return space, nil
		}).everyAllocation()
		if err != nil || slices.Contains(failed, false) || disturbed == 0 && connections != 2*(len(own)+1) {
			t.Errorf("a stray one in connection %d of %d: failed %v, %v", disturbed, connections, failed, err)
		}
	}
}
