package check

func (tr *tracing) markCut() error                      { return tr.recorder.Mark("rdmascope: cut") }
func (t *trial) reportOutage(tr *tracing, resumed bool) {}
