package bridge

import "sluice/internal/sourceagent"

// Settings are the agent's own variables.
type Settings = sourceagent.Settings

// AdminOff is the admin address that turns the server off.
const AdminOff = sourceagent.AdminOff

// The memory limit is shared out in eighths, of which sources get two. What is
// left is the runtime's, and room for garbage between collections.
func (a *Agent) fetchMemory() int64    { return int64(a.Settings.MemoryLimit) / 8 }
func (a *Agent) rowMemory() int64      { return int64(a.Settings.MemoryLimit) / 8 }
func (a *Agent) assembleMemory() int64 { return int64(a.Settings.MemoryLimit) / 4 }
