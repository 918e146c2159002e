package signature

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dunglas/httpsfv"
)

// Sign adds a signature to m's Signature-Input and Signature fields, after any
// already there. An RSA key uses [RSAPSSSHA512] unless p names the other
// algorithm. On error the message is unchanged.
func Sign(m Message, key *PrivateKey, p Params) error {
	var header *http.Header
	switch {
	case key == nil || key.public == nil:
		return errors.New("there is no key; get one from GenerateKey or NewPrivateKey")
	case m.Response != nil:
		header = &m.Response.Header
	case m.Request != nil:
		header = &m.Request.Header
	default:
		return errors.New("the message has neither request nor response")
	}
	if p.Algorithm == "" && key.public.algorithm == "" {
		p.Algorithm = RSAPSSSHA512
	}
	algorithm, err := key.public.choose(p.Algorithm)
	if err != nil {
		return err
	}
	if err := checkLabel(*header, p.Label); err != nil {
		return err
	}
	s, err := p.unsigned()
	if err != nil {
		return err
	}
	base, err := s.base(m.view())
	if err != nil {
		return err
	}
	value, err := key.sign(algorithm, base)
	if err != nil {
		return err
	}
	if *header == nil {
		*header = http.Header{}
	}
	// One line a field, because many verifiers read only the first.
	header.Set(inputField, joinLines(append(slices.Clone((*header)[inputField]), p.Label+"="+s.input), false))
	header.Set(signatureField, joinLines(append(slices.Clone((*header)[signatureField]), p.Label+"="+byteSequence(value)), false))
	return nil
}

func checkLabel(h http.Header, label string) error {
	if !isKey(label) {
		return fmt.Errorf("the label %.32q must be a lower-case name such as sig1", label)
	}
	existing, err := parseDictionary(inputField, h[inputField])
	if err != nil {
		return err
	}
	if _, taken := existing.Get(label); taken {
		return fmt.Errorf("the message already has a signature labelled %.32q", label)
	}
	return nil
}

// isKey reports whether s is a structured field Key (RFC 9651, section 3.1.2).
func isKey(s string) bool {
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', c == '*':
		case i > 0 && ('0' <= c && c <= '9' || c == '_' || c == '-' || c == '.'):
		default:
			return false
		}
	}
	return s != ""
}

// unsigned returns the signature that p describes, checked like a received one.
func (p Params) unsigned() (*Signature, error) {
	list := httpsfv.InnerList{Params: httpsfv.NewParams()}
	for _, spelling := range p.Components {
		item, err := parseComponent(spelling)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	if !p.Created.IsZero() {
		list.Params.Add("created", p.Created.Unix())
	}
	if !p.Expires.IsZero() {
		list.Params.Add("expires", p.Expires.Unix())
	}
	for _, param := range [][2]string{{"keyid", p.KeyID}, {"alg", string(p.Algorithm)}, {"nonce", p.Nonce}, {"tag", p.Tag}} {
		if param[1] != "" {
			list.Params.Add(param[0], param[1])
		}
	}
	s := new(Signature)
	return s, s.readInput(list)
}

// SignerConfig configures a [Signer].
type SignerConfig struct {
	_ [0]func()

	// Key signs the requests. It is required.
	Key *PrivateKey
	// Agent is the https URL of the key's directory, or the bare origin whose
	// well-known path serves it. It is sent as written, and is required.
	Agent string
	// Dictionary sends Signature-Agent in the form that [Draft] defines. The
	// default is the older quoted String, the only form Cloudflare documents.
	Dictionary bool
	// Lifetime is how long a signature is valid. Zero means one minute.
	// Verifiers commonly refuse more than 24 hours.
	Lifetime time.Duration
	// Components are covered as well as @authority and Signature-Agent, and are
	// spelled as in [Params]. A request must carry every field listed; see
	// [ContentDigest] for binding a body.
	Components []string
}

// A Signer signs requests for Web Bot Auth. It is safe for concurrent use.
type Signer struct {
	key      *PrivateKey
	agent    string // the Signature-Agent field
	lifetime time.Duration
	params   Params
}

// NewSigner returns a Signer, or an error that lists every fault in cfg.
func NewSigner(cfg SignerConfig) (*Signer, error) {
	var faults []error
	if cfg.Key == nil || cfg.Key.public == nil {
		faults = append(faults, errors.New("SignerConfig.Key: missing; get one from GenerateKey or NewPrivateKey"))
	}
	if _, err := NormalizeAgent(cfg.Agent); err != nil {
		faults = append(faults, fmt.Errorf("SignerConfig.Agent: %w", err))
	}
	if cfg.Lifetime != 0 && cfg.Lifetime < time.Second {
		faults = append(faults, fmt.Errorf("SignerConfig.Lifetime: %v is too short; use at least 1s, or zero for one minute", cfg.Lifetime))
	}
	const label = "sig1"
	agent, member := fmt.Sprintf("%q", cfg.Agent), "signature-agent"
	if cfg.Dictionary {
		agent, member = label+"="+agent, member+`;key="`+label+`"`
	}
	params := Params{Label: label, Tag: profileTag, Components: []string{"@authority"}}
	for _, spelling := range append(slices.Clone(cfg.Components), member) {
		item, err := parseComponent(spelling)
		if err != nil {
			faults = append(faults, fmt.Errorf("SignerConfig.Components: %w", err))
			continue
		}
		c, _ := newComponent(item) // parseComponent has checked it
		if c.req || c.name == "@status" {
			faults = append(faults, fmt.Errorf("SignerConfig.Components: %q is for responses; remove it", spelling))
		} else if !slices.Contains(params.Components, c.String()) {
			params.Components = append(params.Components, c.String())
		}
	}
	if _, err := params.unsigned(); err != nil {
		faults = append(faults, fmt.Errorf("SignerConfig.Components: %w", err))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	params.KeyID, params.Algorithm = cfg.Key.public.thumbprint, cfg.Key.public.algorithm
	return &Signer{key: cfg.Key, agent: agent, lifetime: cmp.Or(cfg.Lifetime, time.Minute), params: params}, nil
}

// Sign sets r's Signature-Agent, Signature-Input and Signature fields, replacing
// any it has, with a fresh nonce. A zero now means the present. On error r is
// unchanged.
func (s *Signer) Sign(r *http.Request, now time.Time) error {
	if now.IsZero() {
		now = time.Now()
	}
	var nonce [64]byte
	rand.Read(nonce[:])
	p := s.params
	p.Created, p.Expires, p.Nonce = now, now.Add(s.lifetime), base64.StdEncoding.EncodeToString(nonce[:])

	draft := *r
	draft.RequestURI = "" // a forwarded request is sent to its URL, not to the target it arrived with
	if draft.Header = r.Header.Clone(); draft.Header == nil {
		draft.Header = http.Header{}
	}
	draft.Header.Del(inputField)
	draft.Header.Del(signatureField)
	draft.Header.Set(agentField, s.agent)
	if err := Sign(Message{Request: &draft}, s.key, p); err != nil {
		return err
	}
	if r.Header == nil {
		r.Header = http.Header{}
	}
	for _, field := range []string{agentField, inputField, signatureField} {
		r.Header[field] = draft.Header[field]
	}
	return nil
}
