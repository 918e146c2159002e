package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/term"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/robots"
	"github.com/botbudget/botbudget/middleware/configfile"
)

type replayCommand struct {
	Config  string        `placeholder:"FILE" help:"The policy to try. Without it, the default policy."`
	Format  *string       `placeholder:"TEXT" help:"The logs' layout, as an nginx log_format. Common formats need none."`
	JSON    bool          `help:"Print the report as JSON."`
	HTML    string        `placeholder:"FILE" help:"Also write the report, with charts, to one HTML file."`
	Suggest string        `placeholder:"FILE" help:"Try changes on the whole log, and write the policy with them applied."`
	Robots  string        `placeholder:"FILE" help:"A robots.txt, to list the bots that ignored it."`
	Window  time.Duration `default:"5m" help:"How far out of time order lines may be (default ${default}). A later line gets the time of the one before it."`
	Logs    []string      `arg:"" optional:"" name:"log" help:"Access or decision logs, plain, gzip or zstd. None, or -, is standard input."`
}

func (c *replayCommand) Run(ctx context.Context, s streams) error {
	cfg, err := c.config()
	if err != nil {
		return wrongCall{err}
	}
	var logs logFiles
	defer logs.close()
	if err := logs.open(c.Logs, s.in); err != nil {
		return wrongCall{err}
	}
	if err := logs.setFormat(c.Format); err != nil {
		return wrongCall{err}
	}
	if err := errors.Join(c.checkOutput("--html", c.HTML, &logs, s.in), c.checkOutput("--suggest", c.Suggest, &logs, s.in), c.checkSuggest()); err != nil {
		return wrongCall{err}
	}
	if isTerminal(s.in) && len(c.Logs) == 0 {
		return wrongCall{errors.New("name a log, or pipe one to standard input")}
	}

	clearBar := logs.showProgress(s.err)
	if gcIsOursToPace() {
		paceGC()
	}
	report, err := replay.Run(ctx, cfg, logs.sources)
	clearBar()
	if err != nil {
		return err
	}
	// A file that cannot be written does not cost the run its report.
	return errors.Join(c.writePolicy(report), c.print(s.out, report), c.writePage(report))
}

func (c *replayCommand) checkOutput(flag, path string, logs *logFiles, stdin io.Reader) error {
	info, _ := os.Stat(path)
	var piped os.FileInfo
	if f, ok := stdin.(*os.File); ok && info != nil && info.Mode().IsRegular() {
		piped, _ = f.Stat()
	}
	switch {
	case logs.has(info), os.SameFile(info, piped):
		return fmt.Errorf("%s %s would overwrite a log; name another file", flag, path)
	case sameFile(path, c.Config), sameFile(path, c.Robots):
		return fmt.Errorf("%s %s would overwrite an input; name another file", flag, path)
	}
	return nil
}

func (c *replayCommand) checkSuggest() error {
	if c.Suggest == "" {
		return nil
	}
	if info, err := os.Stat(c.Suggest); c.Suggest == "-" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--suggest %s is not a plain file; name one", c.Suggest)
	}
	if filepath.Clean(c.Suggest) == filepath.Clean(c.HTML) || sameFile(c.Suggest, c.HTML) {
		return errors.New("--suggest and --html name the same file")
	}
	if _, err := os.Stat(filepath.Dir(c.Suggest)); err != nil {
		return fmt.Errorf("--suggest: %w", err)
	}
	return nil
}

func (c *replayCommand) writePolicy(report *replay.Report) error {
	if c.Suggest == "" {
		return nil
	}
	if err := report.WriteSuggested(c.Config, c.Suggest); err != nil {
		return fmt.Errorf("--suggest %s: %w", c.Suggest, err)
	}
	return nil
}

func (c *replayCommand) config() (cfg replay.Config, err error) {
	cfg.PolicyFile, cfg.Thorough = c.Config, c.Suggest != ""
	if cfg.Window = c.Window; c.Window <= 0 {
		return cfg, errors.New("--window must be a positive duration, such as 5m")
	}
	if c.Config != "" {
		if cfg.Policy, err = configfile.Load(c.Config); err != nil {
			return cfg, err
		}
	}
	if c.Robots != "" {
		text, err := readTextFile(c.Robots)
		if err != nil {
			return cfg, fmt.Errorf("--robots %s: %w", c.Robots, err)
		}
		cfg.Robots = robots.Parse(string(text))
	}
	return cfg, nil
}

func (c *replayCommand) print(w io.Writer, report *replay.Report) error {
	if !c.JSON {
		return report.WriteText(w)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func (c *replayCommand) writePage(report *replay.Report) error {
	if c.HTML == "" {
		return nil
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(c.HTML, page.Bytes(), 0o666)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
