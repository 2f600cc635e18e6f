package nldev

import (
	"rdmascope/internal/snapshot"
)

// kindABI has the commands and attributes for each kind of object. getRaw is 0 for a kind without raw contexts.
var kindABI = [...]struct {
	get, getRaw command
	table, id   attrType
}{
	snapshot.KindPD:      {cmdResPDGet, 0, attrResPD, attrResPDN},
	snapshot.KindCQ:      {cmdResCQGet, cmdResCQGetRaw, attrResCQ, attrResCQN},
	snapshot.KindQP:      {cmdResQPGet, cmdResQPGetRaw, attrResQP, attrResLQPN},
	snapshot.KindCMID:    {cmdResCMIDGet, 0, attrResCMID, attrResCMIDN},
	snapshot.KindMR:      {cmdResMRGet, cmdResMRGetRaw, attrResMR, attrResMRN},
	snapshot.KindContext: {cmdResCtxGet, 0, attrResCtx, attrResCTXN},
	snapshot.KindSRQ:     {cmdResSRQGet, cmdResSRQGetRaw, attrResSRQ, attrResSRQN},
}
