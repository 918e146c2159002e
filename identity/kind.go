package identity

// A Kind is what a User-Agent says a caller is. It is a label that anyone can
// wear, so it never raises a tier.
type Kind string

// The kinds of caller.
const (
	KindBrowser   Kind = "browser"    // a browser or an app that a person is using
	KindSearchBot Kind = "search-bot" // builds a search index
	KindAICrawler Kind = "ai-crawler" // collects content for models or AI search
	KindAIAgent   Kind = "ai-agent"   // fetches because a person asked an assistant
	KindSEOBot    Kind = "seo-bot"    // collects links and rankings
	KindTool      Kind = "tool"       // an HTTP library, SDK or command
	KindOtherBot  Kind = "other-bot"  // any other program, or no User-Agent
)
