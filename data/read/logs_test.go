package read_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/read/datafiles"
)

// shown is each episode on a line. A turn is its role's initial, in upper case if it is trained, then its reasoning in
// braces, its text with the masked stretches in parentheses, and its calls.
func shown(set *read.Set) string {
	var lines []string
	for _, e := range set.Episodes {
		var turns []string
		for _, t := range e.Whole().Turns {
			var extra struct {
				Reasoning string `json:"reasoning_content"`
				Calls     []struct {
					Function struct {
						Name      string
						Arguments json.RawMessage
					}
				} `json:"tool_calls"`
			}
			_ = json.Unmarshal(t.Extra, &extra)
			text, role := t.Content, t.Role[:1]
			for _, x := range slices.Backward(t.Masked) {
				text = text[:x.Start] + "(" + text[x.Start:x.End] + ")" + text[x.End:]
			}
			if extra.Reasoning != "" {
				text = "{" + extra.Reasoning + "}" + text
			}
			for _, c := range extra.Calls {
				text += "@" + c.Function.Name + string(c.Function.Arguments)
			}
			if t.Trained {
				role = strings.ToUpper(role)
			}
			turns = append(turns, role+":"+text)
		}
		lines = append(lines, strings.Join(turns, " "))
	}
	return strings.Join(lines, "\n")
}

// A reading is a file, in which ' stands for ", and what it must give: its episodes, or after "!" part of the error.
type reading struct {
	file, want string
	options    read.Options
}

func checkReadings(t *testing.T, readings []reading) {
	t.Helper()
	for _, r := range readings {
		r.options.Spill = &read.Spill{} // so that everything must also survive the temporary file
		set, err := readText(t, doubled(r.file), r.options)
		switch part, fails := strings.CutPrefix(r.want, "!"); {
		case fails && (err == nil || !strings.Contains(err.Error(), part)):
			t.Errorf("%s:\ngot the error %v, want one with %q", r.file, err, part)
		case fails:
		case err != nil:
			t.Errorf("%s: %v", r.file, err)
		case shown(set) != doubled(r.want):
			t.Errorf("%s:\ngot  %q\nwant %q", r.file, shown(set), doubled(r.want))
		}
	}
}

func doubled(text string) string { return strings.ReplaceAll(text, "'", `"`) }

// after is a row whose messages are a user's "a", then the turns, and that has the other columns.
func after(turns string, columns ...string) string {
	return "{" + strings.Join(append(columns, `'messages':[`+strings.TrimSuffix(asked+","+turns, ",")+"]"), ",") + "}\n"
}

const (
	swiftCall = `{'role':'tool_call','content':'{\'name\':\'f\',\'arguments\':{\'x\':1}}'`
	f         = `@f{'x':1}`
)

var format1 = read.Options{Format1: true}

func TestAResponseWrittenInPiecesIsOneTurn(t *testing.T) {
	calling := func(value string) string { return after(`{'from':'function_call','value':'` + value + `'}`) }
	const object = `{\'name\':\'f\',\'arguments\':{\'x\':1}}`
	checkReadings(t, []reading{
		{file: after(swiftCall + "}," + swiftCall + `},` +
			`{'role':'tool_response','content':'r'},` + answered), want: "u:a A:" + f + f + " t:r A:b"},
		{file: after(answered + "," + answered + "," + swiftCall + "}"), want: "u:a A:b\n\nb" + f},
		{file: after(`{'role':'assistant','content':'b','loss':false},` + swiftCall + "}"), want: "u:a A:(b)" + f},
		{file: after(swiftCall + `,'loss':false},` + swiftCall + "}"), want: "u:a a:" + f + f},
		{file: after(`{'role':'assistant','content':'<think>t</think>\n','loss':0},` + answered), want: "u:a A:(<think>t</think>\n)b"},
		{file: after(answered + "," + answered), want: "u:a A:b A:b"},
		{file: calling(`<think>\n{t}\n</think>\n\n` + object), want: "u:a A:<think>\n{t}\n</think>" + f},
		{file: calling(`See [1].\n[` + object + `,` + object + `]`), want: "u:a A:See [1]." + f + f},
		{file: calling(`b<tool_call>` + object + `</tool_call>\n<tool_call>` + object + `</tool_call>`), want: "u:a A:b" + f + f},
		{file: calling(`nothing`), want: "!turn's `value` holds no call"},
	})
}

func TestMasksAreHonoured(t *testing.T) {
	flagged := func(flag string) string { return after(`{'role':'assistant','content':'b',` + flag + `}`) }
	two := answered + "," + asked + "," + answered
	checkReadings(t, []reading{
		{file: after(`{'from':'gpt','value':'é卵cdef','train_detail':[{'begin_offset':0,'end_offset':1,'train':false},` +
			`{'begin_offset':2,'end_offset':3,'train':true}]}`), want: "u:a A:(é卵)cd(ef)"},
		{file: flagged(`'train_detail':[{'begin_offset':0,'end_offset':0,'train':false}]`), want: "u:a a:b"},
		{file: flagged(`'train_detail':[{'begin_offset':5,'end_offset':9,'train':true}]`), want: "!within the turn's 1 characters"},
		{file: flagged(`'train_detail':[]`), want: "u:a A:b"},
		{file: after(`{'role':'assistant','content':[{'type':'text','text':'b','weight':0},` +
			`{'type':'text','text':'c'}]}`), want: "u:a A:(b)c"},
		{file: flagged(`'reasoning_content':[{'type':'text','text':'t','train':false},{'type':'text','text':'u'}]`),
			want: "u:a A:(<think>\nt)u\n</think>\n\nb"},
		{file: flagged(`'masked':true`) + flagged(`'masked':false`), want: "u:a a:b\nu:a A:b"},
		{file: flagged(`'loss_scale':0`) + flagged(`'step_loss_mask':0`) + flagged(`'trainable':false`), want: "u:a a:b\nu:a a:b\nu:a a:b"},
		{file: flagged(`'loss_scale':2`), want: "!columns.ignore=loss_scale"},
		{file: flagged(`'loss_scale':2`), want: "u:a A:b", options: read.Options{Ignore: []string{"loss_scale"}}},
		{file: flagged(`'finish_reason':'length'`), want: "u:a a:b"},
		{file: flagged(`'mask':true`), want: "!columns.trained=mask or columns.masked=mask"},
		{file: flagged(`'mask':true`), want: "u:a a:b", options: read.Options{Masked: "mask"}},
		{file: flagged(`'good':false`), want: "u:a a:b", options: read.Options{Trained: "good"}},
		{file: `{'chat':[{'role':'user','text':'a','mask':false},{'role':'ai','text':'b','mask':true},` +
			`{'role':'ai','text':'c','mask':false}]}`,
			want: "u:a A:b a:c"},

		{file: after(two, `'loss_mask':[0,0,0,1]`) + after(two, `'loss_mask':'[1, 0]'`), want: "u:a a:b u:a A:b\nu:a A:b u:a a:b"},
		{file: after(two, `'loss_mask':[0,0,1]`), want: "!columns.ignore=loss_mask"},
		{file: after(two, `'input_ids':[7,8]`, `'labels':[-100,8]`), want: "!columns.ignore=labels"},
		{file: after(answered, `'weight':0`) + after(answered, `'mask':'User'`), want: "u:a a:b\nu:a A:b"},
		{file: "prompt,completion,weight\na,b,0.5", want: "!columns.ignore=weight"},
	})
}

func TestFailedRowsAreNotImitated(t *testing.T) {
	// rows gives each a response that is its number.
	rows := func(columns ...string) (file string) {
		for i, c := range columns {
			file += after(fmt.Sprintf(`{'role':'assistant','content':'r%d'}`, i), c)
		}
		return file
	}
	const second, both = "u:a A:r1", "u:a A:r0\nu:a A:r1"
	half := 0.5
	var readings []reading
	for _, columns := range [][]string{
		{`'label':false`, `'label':true`}, {`'kto_tag':'False'`, `'kto_tag':'True'`}, {`'label':'bad'`, `'label':'good'`},
		{`'success':0`, `'success':1`}, {`'failed':true`, `'failed':false`}, {`'won':false,'reward':0.7`, `'won':true,'reward':0.2`},
		{`'reward':0.0`, `'reward':1.0`}, {`'score':-1`, `'score':100`}, {`'rewards':[0,0]`, `'rewards':[0,1]`}, {`'Reward':0`, `'x':1`},
		{`'metadata':{'resolved':false}`, `'metadata':'{}'`}, {`'labels':[true,false]`, `'labels':[true]`}, {`'mistake_index':0`, `'x':1`},
	} {
		readings = append(readings, reading{file: rows(columns...), want: second},
			reading{rows(columns...), both, read.Options{KeepFailed: true}}, reading{rows(columns...), both, format1})
	}
	graded := rows(`'reward':0.3`, `'reward':0.5`)
	checkReadings(t, append(readings, []reading{
		{file: graded, want: "!`reward` runs from 0.3 to 0.5, so it is not known which rows are good enough to imitate; set min_reward"},
		{graded, second, read.Options{MinReward: &half}},
		{graded, both, read.Options{Ignore: []string{"reward"}}},
		{graded, "u:a\nu:a", read.Options{Prompts: true}},
		{file: rows(`'label':0`, `'label':1`), want: "!columns.reward=label leaves such rows out, and columns.ignore=label"},
		{rows(`'label':0`, `'label':1`), second, read.Options{Reward: "label"}},
		{file: "prompt;completion;Total Reward\na;r0;0,0\na;r1;1,0", want: second},
		{file: rows(`'reward':false`, `'reward':true`), want: second},
		{file: rows(`'score':'4/5'`), want: "!columns.ignore=score"},
		{file: rows(`'label':0`, `'label':2`), want: both},
		{file: rows(`'status':'failed'`, `'status':'completed'`), want: "!columns.reward=status"},
		{rows(`'status':'timed out'`, `'status':'completed'`), second, read.Options{Reward: "status"}},
		{rows(`'judge':{'ok':false}`, `'judge':{'ok':true}`), second, read.Options{Reward: "judge.ok"}},
		{file: `{'prompt':'a','completion':'False','label':false}`, want: "u:a A:False"},
		{file: `{'input':'a','target':'wrong'}`, want: "u:a A:wrong"},
		{file: rows(`'label':false`), want: "!no row is left: heed does not imitate rows that `label` marks as failed; failed_rows=train"},
	}...))

	set, err := readText(t, doubled(rows(`'won':false`, `'won':true`, `'won':false`)), read.Options{})
	check(t, err)
	if n := set.Notes[0]; set.Rows != 3 || set.Episodes[0].Row != 1 || n.Rows != 2 || !strings.Contains(n.Text, "`won` marks as failed") {
		t.Errorf("%d rows, the episode is row %d, and the notes are %v", set.Rows, set.Episodes[0].Row, set.Notes)
	}
}

func TestRowsAreFoundWhereverAFileKeepsThem(t *testing.T) {
	const one, other = "u:a A:b", "u:c A:d"
	const another = `[{'role':'user','content':'c'},{'role':'agent','content':'d'}]`
	const both = one + "\n" + other
	checkReadings(t, []reading{
		{file: pair, want: one},
		{file: asked + "\n" + answered, want: one},
		{file: "role,content\nuser,a\nassistant,b", want: one},
		{file: "session_id,turn,role,content\n7,1,assistant,b\n8,0,user,c\n7,0,user,a\n8,1,assistant,d", want: both},
		{file: "ticket,role,content\n7,user,a\n7,assistant,b\n8,user,c\n8,assistant,d", want: "!columns.episode=ticket"},
		{"ticket,role,content\n7,user,a\n7,assistant,b\n8,user,c\n8,assistant,d", both, read.Options{Episode: "ticket"}},
		{file: "chat_id,role,content,won\n7,user,a,\n7,assistant,b,true\n8,user,c,\n8,assistant,d,false", want: one},
		{file: asked + "\n{broken\n" + answered, want: "!(line 2): invalid JSON"},

		{file: `{'x':` + pair + `,'y':` + another + `}`, want: both},
		{file: `{'0':{'messages':` + pair + `},'1':{'prompt':'c','completion':'d'}}`, want: both},
		{file: `{'v':1,'runs':{'x':` + pair + `,'y':` + another + `}}`, want: both},
		{file: `{'x':[` + pair + `],'y':[{'log':` + another + `}]}`, want: both},
		{file: `{'system':'s','conversations':[{'messages':` + pair + `}]}`, want: "s:s " + one},
		{file: `{'x':['a','b'],'y':['c','d']}`, want: "!set columns.messages=turns"},
		{`{'x':['a','b'],'y':['c','d']}`, both, read.Options{Messages: "turns"}},
		{file: `{'x':` + pair + `,'y':` + another + `,'z':[{'role':'user'}]}`, want: "!row 2: messages[0]: the user turn has no `content`"},
		{file: `[{'role':'user'},` + answered + `]`, want: "!the user turn has no `content`"},
		{file: `{'traj':` + pair + `,'goal':{'instruction':'a'},'reward':0}`, want: "!whose `reward` is 0"},
		{file: `{'success':false,'calls':[{'prompt':'a','response':'b'}]}`, want: "!`success` marks as failed"},
		{file: `{'good':` + pair + `,'bad':` + another + `}`, want: "!columns.messages"},
		{file: strings.Repeat(`{'x':`+pair+`,'y':`+another+"}\n", 2), want: "!columns.messages"},
		{file: `{'index':0,'output':{'status':'completed','history':` + pair + `}}`, want: one},
	})
}

func TestALogOfStepsIsReadByTheKeysThatItsErrorNames(t *testing.T) {
	const before = `{'run':{'task':'T','steps':[{'state':{'observation':'o1'},'out':{'raw_response':'r1'},'loss':0},` +
		`{'state':{'observation':'o2'},'out':{'raw_response':'r2'},'thought':'t'},{'state':{'observation':'o3'}}]}}`
	const afterwards = `{'question':'T','trace':[{'action':'r1','observation':'o1'},{'action':{'do':2},'observation':'o2','won':%v}]}` +
		"\n"
	const flat = "episode,obs,action,reward\n1,o1,r1,0\n1,o2,r2,1\n2,o1,r1,0"
	checkReadings(t, []reading{
		{file: before, want: "!columns.steps=run.steps columns.response=out.raw_response columns.observation=state.observation"},
		{before, "u:T\no1 a:r1 u:o2 A:{t}r2",
			read.Options{Steps: "run.steps", Observation: "state.observation", Response: "out.raw_response"}},
		{before, "!its text is in `out.raw_response`, `state.observation`",
			read.Options{Steps: "run.steps", Observation: "o", Response: "r"}},
		{file: fmt.Sprintf(afterwards, true), want: "!columns.steps=trace columns.response=action columns.result=observation"},
		{fmt.Sprintf(afterwards+afterwards, true, false), `u:T A:r1 u:o1 A:{'do':2}`,
			read.Options{Steps: "trace", Result: "observation", Response: "action"}},
		{file: flat, want: "!columns.response=action columns.observation=obs"},
		{flat, "u:o1 A:r1 u:o2 A:r2", read.Options{Observation: "obs", Response: "action"}},
	})
}

func TestACompletionAnswersItsPromptOnce(t *testing.T) {
	chosen := read.Options{Completion: "chosen"}
	const chatML = `<|im_start|>system\ns<|im_end|>\n<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\n`
	const prefill = `{'prompt':[` + asked + `,{'role':'assistant','content':'p'}],'completion':[{'role':'assistant','content':' b'}]}`
	checkReadings(t, []reading{
		{file: after(answered+","+asked, `'response':'c'`), want: "u:a A:b u:a A:c"},
		{file: after(answered+","+asked, `'output':'b'`), want: "u:a A:b u:a"},
		{file: after("", `'answer':'c'`), want: "u:a A:c"},
		{file: after(answered+","+asked, `'answer':'c'`), want: "!columns.completion=answer trains on it, and columns.ignore=answer"},
		{after("", `'reply':'c'`), "u:a A:c", read.Options{Completion: "reply"}},
		{`{'conversations':[` + asked + `],'chosen':` + answered + `,'rejected':` + answered + `}`, "u:a A:b", chosen},
		{file: "prompt,input,output\nadd 1,1,b\nadd,1,b", want: "u:add 1 A:b\nu:add\n1 A:b"},

		{`{'prompt':'a','chosen':` + pair + `}`, "u:a A:b", chosen},
		{`{'prompt':[{'role':'system','content':'s'},` + asked + `],'chosen':` + pair + `}`, "s:s u:a A:b", chosen},
		{`{'prompt':[` + asked + "," + answered + "," + asked + `],'chosen':[` + asked + "," + answered + "," + asked + "," + answered +
			`]}`,
			"u:a a:b u:a A:b", chosen},
		{`{'chosen':` + pair + `,'rejected':` + pair + `}`, "u:a A:b", chosen},
		{`{'prompt':'a','chosen':'a b'}`, "u:a A:b", chosen},
		{`{'chosen':'\n\nHuman: a\n\nAssistant: b','rejected':'x'}`, "u:a A:b", chosen},
		{file: `{'prompt':'` + chatML + `','completion':'b<|im_end|>\n'}`, want: "s:s u:a A:b"},
		{file: `{'prompt':'` + chatML + `','completion':'` + chatML + `b<|im_end|>'}`, want: "s:s u:a A:b"},
		{`{'prompt':'` + chatML + `'}`, "s:s u:a", read.Options{Prompts: true}},

		{file: prefill, want: "u:a A:(p) b"},
		{prefill, "u:a A:p b", read.Options{TrainPrompt: true}},
		{prefill, "u:a a:(p)", read.Options{Prompts: true}},
		{after(answered), "u:a", read.Options{Prompts: true}},
	})
}

func TestTextIsATranscriptOrADocument(t *testing.T) {
	var readings []reading
	for _, text := range []string{
		`<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nCutting Knowledge Date: x\nToday Date: y\n\n<|eot_id|>` +
			`<|start_header_id|>user<|end_header_id|>\n\na<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\nb<|eot_id|>`,
		`<bos><start_of_turn>user\na<end_of_turn>\n<start_of_turn>model\nb<end_of_turn>\n`,
		`<s>[INST] a [/INST] b </s>`, `[INST] a [/INST] b`, `<|user|>\na</s>\n<|assistant|>\nb</s>\n`, `### Human: a### Assistant: b`,
	} {
		readings = append(readings, reading{file: `{'text':'` + text + `'}`, want: "u:a A:b"})
	}
	checkReadings(t, readings)
	for file, o := range map[string]read.Options{`{"text":"User: is a word."}`: {}, "body\nUser: is a word.": {Messages: "body"}} {
		set, err := readText(t, file, o)
		check(t, err)
		if !set.Episodes[0].Document || trained(set.Episodes[0]) != "User: is a word.|" {
			t.Errorf("%s gives %+v", file, set.Episodes[0])
		}
	}
}

func TestEachServicesLogGivesTheSameEpisode(t *testing.T) {
	const schema = `'name':'f','description':'d',`
	otel := func(input, output string) string {
		return `{'context':{'trace_id':'1'},'attributes':{'gen_ai.system_instructions':` + quoted(`[{"type":"text","content":"s"}]`) +
			`,'gen_ai.tool.definitions':[{'type':'function',` + schema + `'parameters':{}}],` +
			`'gen_ai.input.messages':` + quoted(doubled("["+input+"]")) + `,'gen_ai.output.messages':[` + output + "]}}\n"
	}
	const otelAsked = `{'role':'user','parts':[{'type':'text','content':'a'}]}`
	const otelCall = `{'role':'assistant','parts':[{'type':'reasoning','content':'t'},` +
		`{'type':'tool_call','id':'1','name':'f','arguments':{'x':1}}]}`
	for service, file := range map[string]string{
		"Anthropic": `{'system':[{'type':'text','text':'s'}],'tools':[{` + schema + `'input_schema':{}}],'messages':[` + asked +
			`,{'role':'assistant','content':[{'type':'thinking','thinking':'t','signature':'x'},` +
			`{'type':'tool_use','id':'1','name':'f','input':{'x':1}}]},` +
			`{'role':'user','content':[{'type':'tool_result','tool_use_id':'1','content':[{'type':'text','text':'r'}]}]},` + answered +
			`]}`,
		"Responses": `{'instructions':'s','tools':[{'type':'function',` + schema + `'parameters':{},'strict':true}],'items':[` + asked +
			`,{'type':'reasoning','summary':[{'type':'summary_text','text':'t'}]},` +
			`{'type':'function_call','call_id':'1','name':'f','arguments':'{\'x\':1}'},` +
			`{'type':'function_call_output','call_id':'1','output':'r'},` +
			`{'type':'message','role':'assistant','content':[{'type':'output_text','text':'b'}]}]}`,
		"Gemini": `{'systemInstruction':{'parts':[{'text':'s'}]},'tools':[{'functionDeclarations':[{` + schema +
			`'parameters':{}}]}],'contents':[` + asked +
			`,{'role':'model','parts':[{'text':'t','thought':true},{'functionCall':{'id':'1','name':'f','args':{'x':1}}}]},` +
			`{'role':'user','parts':[{'functionResponse':{'id':'1','response':'r'}}]},` + answered + `]}`,
		"a logged request": `{'request':{'tools':[{'type':'function','function':{` + schema + `'parameters':{}}}],'messages':[` +
			`{'type':'system','content':'s'},{'type':'human','data':{'content':'a'}},` +
			`{'type':'ai','content':'','reasoning':'t','tool_calls':[{'name':'f','args':{'x':1}}]},` +
			`{'type':'tool','tool_call_id':'1','content':'r'}]},` +
			`'response':{'choices':[{'message':` + answered + `}]}}`,
		"OpenTelemetry": otel(otelAsked+","+otelCall+`,{'role':'tool','parts':[{'type':'tool_call_response','id':'1','response':'r'}]}`,
			answered) +
			`{'context':{'trace_id':'1'},'attributes':{'gen_ai.tool.name':'f'}}` + "\n" + otel(otelAsked, otelCall),
	} {
		set, err := readText(t, doubled(file), read.Options{})
		if err != nil {
			t.Errorf("%s: %v", service, err)
			continue
		}
		e := set.Episodes[0]
		want := doubled("s:s u:a A:{t}" + f + ` t:r A:b[{'type':'function','function':{` + schema + `'parameters':{}}}]`)
		if got := shown(set) + string(e.Tools); got != want || !strings.Contains(string(e.Turns[3].Extra), `"tool_call_id":"1"`) {
			t.Errorf("%s:\ngot  %s, and %s\nwant %s", service, got, e.Turns[3].Extra, want)
		}
	}
}

func TestLoggedCallsTrainOnlyWhatTheyGave(t *testing.T) {
	attribute := func(key, value string) string {
		return `{'key':'gen_ai.` + key + `','value':{'stringValue':'` + value + `'}}`
	}
	otlp := func(attributes ...string) string {
		return `{'resourceSpans':[{'scopeSpans':[{'spans':[{'traceId':'1','attributes':[` + strings.Join(attributes, ",") + `]}]}]}]}`
	}
	checkReadings(t, []reading{
		{file: otlp(attribute("prompt.0.role", "user"), attribute("prompt.0.content", "a"), attribute("prompt.1.role", "assistant"),
			attribute("prompt.1.content", "b"), attribute("prompt.2.role", "user"), attribute("prompt.2.content", "c"),
			attribute("completion.0.role", "assistant"), attribute("completion.0.tool_calls.0.name", "f"),
			attribute("completion.0.tool_calls.0.arguments", `{\'x\':1}`)), want: "u:a a:b u:c A:" + f},
		{file: otlp(attribute("request.model", "m")), want: "!only if they are asked to capture content"},
		{file: `{'request':{'instructions':'s','input':'a'},'response':{'output':[{'type':'reasoning','summary':[]},` + answered + `]}}`,
			want: "s:s u:a A:b"},
		{file: after(`{'type':'web_search_call','id':'1'}`), want: `!an item of type "web_search_call"`},
		{file: `{'conversation':[{'human':'a','assistant':'b'}]}`, want: "u:a A:b"},
	})
}

func TestALogOfRequestsGivesEachConversationOnce(t *testing.T) {
	logged := func(columns, messages, response string) string {
		return `{` + columns + `'request':{'messages':[` + messages + `]},'response':{'choices':[{` + response + `}]}}` + "\n"
	}
	says := func(text string) string { return `'message':{'role':'assistant','content':'` + text + `'}` }
	const (
		call   = `'tool_calls':[{'id':'1','type':'function','function':{'name':'f','arguments':'{\'x\':1}'}}]`
		result = `{'role':'tool','tool_call_id':'1','content':'r'}`
	)
	again := asked + "," + answered + "," + asked
	first, second := logged("", asked, says("b")), logged("", again, says("c"))
	third := logged("", again+`,{'role':'assistant','content':'c'},`+asked, says("d"))
	checkReadings(t, []reading{
		{file: first + second + third, want: "u:a A:b u:a A:c u:a A:d"},
		{file: third + first + second, want: "u:a A:b u:a A:c u:a A:d"},
		{file: first + first + second, want: "u:a A:b\nu:a A:b u:a A:c"},
		{file: logged("", asked, says("x")) + second, want: "u:a A:x\nu:a A:b u:a A:c"},
		{file: logged("", asked, `'finish_reason':'length',`+says("b")) + second, want: "u:a a:b u:a A:c"},
		{file: logged("", asked, `'message':{'role':'assistant','content':null,'refusal':null,'annotations':[],`+call+`}`) +
			logged("", asked+`,{`+call+`,'role':'assistant'},`+result, says("c")), want: "u:a A:" + f + " t:r A:c"},
		{file: logged(`'thread':1,`, asked, says("b")) + logged(`'thread':2,`, again, says("c")), options: read.Options{Episode: "thread"},
			want: "u:a A:b\nu:a A:b u:a A:c"},
		{file: after(answered) + after(answered+","+asked+","+answered), want: "u:a A:b\nu:a A:b u:a A:b"}, // whole rows, as in TRL
	})
}

func TestTemplateArgumentsAndUnreadTextInColumns(t *testing.T) {
	set, err := readText(t, doubled(after(answered, `'enable_thinking':false`, `'note':'x y'`, `'id':'r1'`, `'task':'go'`)+
		after(answered, `'enable_thinking':'False'`, `'chat_template_kwargs':{'enable_thinking':true}`, `'hints':['h']`, `'n':'3'`)+
		after(answered, `'reasoning_effort':'low'`, `'note':'z'`)), read.Options{Keep: []string{"task"}})
	check(t, err)
	var got []map[string]any
	for _, e := range set.Episodes {
		got = append(got, e.Kwargs)
	}
	if diff := cmp.Diff([]map[string]any{{"enable_thinking": false}, {"enable_thinking": true}, {"reasoning_effort": "low"}},
		got); diff != "" {
		t.Error(diff)
	}
	if len(set.Notes) != 1 || !strings.Contains(set.Notes[0].Text, "text in `hints`, `note` of") {
		t.Errorf("the notes are %v", set.Notes)
	}
}

func TestSplitsWithinAFile(t *testing.T) {
	path := func(fold string) string {
		return `{'fold':'` + fold + `','taskDescription':'a','path':[{'action':'` + fold + `'}]}`
	}
	row := func(split string) string {
		return `{'prompt':'a','completion':'` + split + `','split':'` + split + `'}` + "\n"
	}
	for _, c := range []struct {
		file, want string // the responses in train, validation and test, or - where there is no such split
		options    read.Options
	}{
		{file: `{'0':{'goldActionSequences':[` + path("test") + "," + path("train") + "," + path("dev") + `]}}`, want: "train dev test"},
		{file: `{'0':{'goldActionSequences':[` + path("test") + `]}}`, want: "- - test"},
		{`{'0':{'goldActionSequences':[` + path("test") + "," + path("train") + `]}}`, "testtrain - -", format1},
		{`{'0':{'goldActionSequences':[` + path("test") + "," + path("train") + `]}}`, "testtrain - -",
			read.Options{Keep: []string{"fold"}}},
		{file: row("valid_seen") + row("train"), want: "train valid_seen -"},
		{file: row("test"), want: "test - -"},
		{file: `{'test':[{'prompt':'a','completion':'x'}],'train':[{'prompt':'a','completion':'y'}]}`, want: "y - x"},
	} {
		source, got := datafiles.Source{Path: writeFile(t, t.TempDir(), "rows.json", doubled(c.file))}, ""
		for _, split := range []string{"train", "validation", "test"} {
			set, err := read.Split(t.Context(), source, split, c.options)
			if _, missing := errors.AsType[*datafiles.NoSplit](err); missing {
				got += " -"
				continue
			}
			check(t, err)
			got += " "
			for i, e := range set.Episodes {
				if got += e.Turns[1].Content; e.Row != i || set.Rows != len(set.Episodes) {
					t.Errorf("%s: episode %d of %s is row %d of %d", c.file, i, split, e.Row, set.Rows)
				}
			}
		}
		if got[1:] != c.want {
			t.Errorf("%s: got %q, want %q", c.file, got[1:], c.want)
		}
	}
}

func TestAnEpisodeKnowsItsFilesColumns(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "a.jsonl", doubled(after(answered)+after(answered, `'Kind':null`)))
	writeFile(t, dir, "b.jsonl", doubled(after(answered, `'type':'x'`)))
	all := episodes(t, dir)
	if a, b := all[0].File, all[2].File; !a.Has("kind") || b.Has("kind") || b.Path != filepath.Join(dir, "b.jsonl") {
		t.Errorf("got %+v and %+v", a, b)
	}
}

// Only a [data.BadRow] is given the advice to skip it.
func TestSkippingIsOfferedOnlyWhereItLeavesARow(t *testing.T) {
	for file, want := range map[string]bool{`{"x":1}` + "\n" + goodLine: true, `{"x":1}` + "\n" + `{"x":2}`: false} {
		_, err := readText(t, file, read.Options{})
		if _, got := errors.AsType[*data.BadRow](err); got != want || !strings.Contains(err.Error(), "row 0 (line 1)") {
			t.Errorf("%s: %#v", file, err)
		}
	}
}

func TestARunOfFormat1GetsTheTurnsThatItBeganWith(t *testing.T) {
	checkReadings(t, []reading{
		{after(answered + "," + swiftCall + "}," + swiftCall + "}"), "u:a A:b A:" + f + " A:" + f, format1},
		{after(`{'role':'assistant','content':[{'type':'text','text':'b','train':false}],'masked':true}`, `'weight':0`), "u:a A:b",
			format1},
		{after(answered+","+asked, `'response':'c'`), "u:a A:b u:a", format1},
		{`{'prompt':'a','chosen':` + pair + `}`, "u:a u:a A:b", format1},
		{`{'prompt':` + pair + `,'completion':'c'}`, "u:a a:b A:c", format1},
		// With on_bad_row: skip, a row that was refused must still be left out.
		{after(`{'role':'assistant','content':[{'type':'tool_use','name':'f'}]}`), "!a part of type", format1},
		{`{'text':'a'}`, "!found no conversation", format1},
	})
}
