package tokens

import "bytes"

// A part is one figure of a usage. The parts of one API do not overlap.
type part int

const (
	input part = iota
	cacheWritten
	cacheRead
	toolInput
	output
	thoughts
	total
	parts
)

// partAt knows a usage by its path alone, so that a model cannot quote one. Only an event
// wraps it in a message or a response.
func partAt(path []byte, isEvent bool) (_ part, found bool) {
	for _, wrapper := range [...]string{".message.usage.", ".response.usage."} {
		if isEvent && bytes.HasPrefix(path, []byte(wrapper)) {
			path = path[len(wrapper)-len(".usage."):]
		}
	}
	switch string(path) {
	case ".usage.prompt_tokens", ".usage.input_tokens", ".usage.inputtokens", ".usagemetadata.prompttokencount", ".prompt_eval_count":
		return input, true
	case ".usage.cache_creation_input_tokens", ".usage.cachewriteinputtokens":
		return cacheWritten, true
	case ".usage.cache_read_input_tokens", ".usage.cachereadinputtokens":
		return cacheRead, true
	case ".usagemetadata.tooluseprompttokencount":
		return toolInput, true
	case ".usage.completion_tokens", ".usage.output_tokens", ".usage.outputtokens", ".usagemetadata.candidatestokencount", ".eval_count":
		return output, true
	case ".usagemetadata.thoughtstokencount":
		return thoughts, true
	case ".usage.total_tokens", ".usage.totaltokens", ".usagemetadata.totaltokencount":
		return total, true
	}
	return 0, false
}

// A usage is the figures that an answer states.
type usage struct {
	figures [parts]int64
	stated  [parts]bool
	// cacheInInput says that the input is OpenAI's, which includes what was cached even if a
	// gateway repeats that under Anthropic's names.
	cacheInInput bool
}

// sum is the larger of the total and its parts, since either may leave something out.
func (u *usage) sum() int64 {
	f := &u.figures
	sum := f[input] + f[toolInput] + f[output] + f[thoughts]
	if !u.cacheInInput {
		sum += f[cacheWritten] + f[cacheRead]
	}
	return max(sum, f[total])
}

// update takes each figure that later states. Chunks are never added up.
func (u *usage) update(later *usage) {
	for p, stated := range later.stated {
		if stated {
			u.figures[p] = later.figures[p]
		}
	}
	u.cacheInInput = u.cacheInInput || later.cacheInInput
}

// A document is what has been found in one object of an answer.
type document struct {
	usage usage
	// output is the size of what the model wrote. An event of OpenAI's Responses repeats
	// that, so there only its delta counts.
	output, delta int64
	repeatsOutput bool
}

// A Count reads an answer.
type Count struct {
	walker   walker
	isEvents bool
	size     int64

	open      document
	documents int
	usage     usage
	// uncounted is the size of the output since the last usage that covered it, in so many chunks.
	uncounted, chunks int64
	// usedNone marks an answer with a usage of zero, or that of an endpoint which counts
	// tokens. later marks one that will be made in the background.
	usedNone, later bool
}

// NewCount returns a Count for JSON, JSON lines or, if isEvents, an event stream.
func NewCount(isEvents bool) *Count { return &Count{isEvents: isEvents} }

// Feed reads the next piece. It always wants more.
func (c *Count) Feed(p []byte) (more bool) {
	c.size += int64(len(p))
	c.walker.feed(p, c)
	return true
}

// Unread returns the Count of an answer that is in no format that can be read.
func Unread(size int64) *Count { return &Count{size: size} }

// Tokens returns what the call is to be charged. Call it once the answer has ended.
func (c *Count) Tokens(ask *Ask) int64 {
	wasCut := c.walker.depth > 0
	if wasCut {
		c.walker.end(c)
		c.open.usage = usage{} // it may lack its largest figure
		c.endDocument()
	}
	stated, estimated := c.usage.sum(), max(inTokens(c.uncounted), c.chunks)
	isOneWholeObject := c.documents == 1 && !wasCut && !c.isEvents
	switch {
	case stated > 0 && isOneWholeObject:
		return stated
	case stated > 0:
		return stated + estimated
	case c.later && isOneWholeObject:
		return ask.Input() + ask.outputCap
	case c.usedNone && estimated == 0 && isOneWholeObject:
		return 0
	case c.documents == 0:
		return ask.Input() + min(inTokens(c.size), max(ask.outputCap, defaultCap))
	}
	return ask.Input() + estimated
}

func (*Count) name([]byte, *text) {}

func (c *Count) text(path []byte, t *text) {
	switch string(path) {
	case ".type":
		c.open.repeatsOutput = bytes.HasPrefix(t.bytes(), []byte("response."))
	case ".status":
		c.later = string(t.bytes()) == "queued" || string(t.bytes()) == "in_progress"
	case ".delta":
		c.open.delta += t.size
	default:
		if isOutput(path) {
			c.open.output += t.size
		}
	}
}

// isOutput reports whether a string is the model's words, or part of its call to a tool.
func isOutput(path []byte) bool {
	switch string(lastName(path)) {
	case "content", "text", "response", "completion", "refusal", "transcript",
		"thinking", "reasoning", "reasoning_content", "arguments", "partial_json":
		return true
	}
	return bytes.Contains(path, []byte(".args.")) || bytes.Contains(path, []byte(".arguments.")) || bytes.Contains(path, []byte(".input."))
}

func (c *Count) scalar(path []byte, n int64) {
	if n < 0 {
		return
	}
	if string(path) == ".input_tokens" || string(path) == ".totaltokens" {
		c.usedNone = true
	}
	if p, found := partAt(path, c.isEvents); found {
		c.usedNone = c.usedNone || n == 0
		u := &c.open.usage
		u.figures[p], u.stated[p] = max(u.figures[p], n), true
		u.cacheInInput = u.cacheInInput || string(path) == ".usage.prompt_tokens"
	}
}

func (c *Count) endDocument() {
	d := &c.open
	written := d.delta
	if !d.repeatsOutput {
		written += d.output
	}
	if written > 0 {
		c.uncounted += written
		c.chunks++
	}
	// Some streams put a usage of zeros on every chunk, or one with the input alone.
	if d.usage.sum() > 0 {
		c.usage.update(&d.usage)
		if written == 0 || d.usage.figures[output] > 0 {
			c.uncounted, c.chunks = 0, 0
		}
	}
	c.documents++
	c.open = document{}
}
