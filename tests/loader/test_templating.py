import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from loader.errors import ProjectError
from loader.secrets import redact

PROJECT = """
    environment: [x=abc, n=7, off=false, empty=, day=2020-01-31, time=2020-01-02T03:04]
    jobs:
      main:
        description: Daily
        parameters:
          - {name: year, type: int, default: 2013}
          - {name: flag, type: boolean, default: false}
          - {name: since, type: date, default: 2020-02-28}
          - {name: text, default: plain}
"""


@pytest.fixture
def render(shop):
    shop.write("project.yml", "name: shop\nversion: 1.10\nmodules: model\n")
    shop.define(PROJECT)
    project = shop.load()
    job = project.job("main")
    return lambda template, *words: project.scope(job, job.expand(words)[0]).render(template)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("$x-$n/${x}.csv $x. $x(1)", "abc-7/abc.csv abc. abc(1)"),
        ("$1 $.a $[0] $ #word #1 a# $", "$1 $.a $[0] $ #word #1 a# $"),
        (r"\$x \${nope} \\$x \d\\d", r"$x ${nope} \abc \d\\d"),
        ("#[[$nope ## #if(]]#", "$nope ## #if("),
        ("$x#[[.csv]]# $x#[[y]]#", "abc.csv abcy"),
        ("a ## gone\nb#* gone *#c", "a bc"),
        ("a#* gone *#\nb", "a\nb"),
        ("""$String.concat('it''s', " ""$x"" ") 'it''s' ${nope|'''a'''}""", """it's "abc"  'it''s' 'a'"""),
        ("$String.concat('##a', '#b($c)').concat('#*)') ## gone", "##a#b($c)#*) "),
        ("""#if($x != '##')#set($y = 'a''##')$y#end$String.concat("b## gone", 'c')""", "a'##bc"),
        (r"it's $x(it's) $String.concat('\$x', '') \$x.y('a''b')", r"it's abc(it's) \$x $x.y('a''b')"),
        ("SELECT #if($x)a#end\nFROM t", "SELECT a\nFROM t"),
        ("#if($x)\na\n#end\nb", "a\nb"),
        ("${nope|'d'} ${x|'d'} ${nope|$n}", "d abc 7"),
        ("#if($nope)a#elseif($flag)b#{else}c#end", "c"),
        ("#if($off && $empty)text is true#end", "text is true"),
        ("#if(!$nope && $n == 7 && $x != 'b' && $year ge 2013)yes#end", "yes"),
        ("#set($a = $year - 2 * 3 - 1)#set($b = -7 / 2)#set($c = -7 % 2)$a $b $c", "2006 -3 -1"),
        ("#set($a = \"$x!\")#set($b = '$x')$a $b", "abc! $x"),
        ("#foreach($i in [1..3])$i#if($foreach.hasNext),#end#end", "1,2,3"),
        ("#foreach($p in $x.toString().split('b'))<$p>#end", "<a><c>"),
        ("$x.toString().toUpperCase().substring(1).replaceAll('(B)', '$1$1')", "BBC"),
        ("[$!job.environment.get('nope')]", "[]"),
        ("$since.plusDays(2) $since.year $since.month", "2020-03-01 2020 FEBRUARY"),
        ("$since.plusDays($year - 2012) $String.concat($x, 1 + 2 * 3)", "2020-02-29 abc7"),
    ],
)
def test_velocity_syntax(render, template, text):
    assert render(template) == text


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("$project $project.name $project.version $project.filename.filename", "shop shop 1.10 project.yml"),
        ("$project.basedir.withName('a').withSuffix('.b').filename", "a.b"),
        ("$project.filename.parent.absPath.path.endsWith('/project')", "true"),
        ("$project.filename.read().substring(0, 4)", "name"),
        ("$namespace.name $session.name $session.project.name $force $dryRun", "default shop shop false false"),
        ("$job.name $job.description $job.identifier $job.parameters.year", "main Daily shop/main 2013"),
        ("$System.getenv('SHOP_SET') [$System.getenv('SHOP_UNSET')] $System.getenv('SHOP_UNSET', 'd')", "1 [] d"),
        ("$System.getProperty('file.separator') $System.getProperty('nope', 'd')", "/ d"),
        ("$String.concat($x, '-', $n) $String.urlEncode('a b/ü')", "abc-7 a+b%2F%C3%BC"),
        ("$String.escapePathName('a/b=c') $String.partitionEncode('1:2')", "a%2Fb%3Dc 1%3A2"),
        ("$Integer.parse('007') $Float.parse($n) $Float.valueOf('100000000')", "7 7.0 1.0E8"),
        ("$Boolean.parse('TRUE') $Boolean.valueOf('yes')", "true false"),
        ("$LocalDate.addMonths($day, 1) $LocalDate.addDays($day, -31)", "2020-02-29 2019-12-31"),
        ("$LocalDate.addWeeks($day, 1) $Date.addYears($day, $Integer.parse($n))", "2020-02-07 2027-01-31"),
        ("$LocalDate.format($day, \"yyyy/MM/dd 'on' EEE\")", "2020/01/31 on Fri"),
        ("$LocalDateTime.parse($time) $LocalDateTime.ofEpochSeconds(61)", "2020-01-02T03:04 1970-01-01T00:01:01"),
        ("$LocalDateTime.subtract($time, 'PT4H')", "2020-01-01T23:04"),
        ("$LocalDateTime.addMinutes($time, 56) $LocalDateTime.format($time, 'HHmm')", "2020-01-02T04:00 0304"),
        ("$Timestamp.parse($time) $Timestamp.toEpochSeconds($time)", "2020-01-02T03:04:00.0 1577934240"),
        ("$Timestamp.parse('2020-01-02T03:04:05.9+01:00')", "2020-01-02T02:04:05.0"),
        ("$Timestamp.parse('2020-01-02T03:04+01:00[Europe/Berlin]')", "2020-01-02T02:04:00.0"),
        ("$Timestamp.add($time, $Duration.ofDays(1)).minusHours(4).toLocalDate()", "2020-01-02"),
        ("$Timestamp.valueOf($time).month $Timestamp.format($time, 'yyyyMMddHH')", "1 2020010203"),
        ("$Duration.ofDays(1) $Duration.parse('PT90M') $Duration.ofMillis(1500)", "PT24H PT1H30M PT1.5S"),
        ("$Duration.between($time, '2020-01-02T03:03')", "PT-1M"),
        ("$Period.ofWeeks(2) $Period.parse('P1Y2M') $since.plus($Period.ofMonths(1))", "P14D P1Y2M 2020-03-28"),
        ("$URL.encode('a b&c') $URL.decode('a+b%26c')", "a+b%26c a b&c"),
        ("[$File.read('/no/such/file')] $File.read($project.filename).length()", "[] 40"),
        ("""$JSON.path('{"a": {"b": [4, 5]}}', '$.a.b')""", "4"),
    ],
)
def test_predefined_objects(render, monkeypatch, template, text):
    monkeypatch.setenv("SHOP_SET", "1")
    assert render(template) == text


@pytest.mark.parametrize(
    "clock", ["$LocalDate.today()", "$LocalDate.now()", "$LocalDateTime.now()", "$Timestamp.now()"]
)
def test_clocks_give_the_utc_date(render, clock):
    before, text, after = datetime.now(UTC), render(clock), datetime.now(UTC)
    assert text[:10] in (str(before.date()), str(after.date()))


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("$yeer", r"Did you mean 'year'"),
        ("$!nope", r"'\$nope' is not defined"),
        ("$x.csv", r"write \$\{variable\}.csv"),
        ("$job.environment.get('nope')", "is null"),
        ("#word(1)", "unknown directive '#word'"),
        ("#include('project.yml')", "unknown directive"),
        ("#if($x) a", "broken template"),
        ("#if($x not $n)a#end", "broken template"),
        ("${x", "broken template"),
        ("#set($a = 1 / 0)", "cannot compute 1 / 0"),
        ("#foreach($i in $x)#end", "needs a list"),
        ("$Integer.parse($x)", "failed"),
        ("$LocalDate.parse('31.1.2020')", "expected a date"),
        ("$LocalDate.addDays($day)", "wrong number or type"),
        ("$LocalDate.format($day, $since)", "wrong number or type"),
        ("$LocalDate.adDays($day, 1)", "Did you mean 'addDays'"),
        ("$Period.parse('PT1H')", "without a time"),
        ("$JSON.path('{}', '$.a')", "nothing matches"),
        ("$AzureKeyVault.getSecret('v', 'n', 'link')", "only inside Azure Synapse"),
    ],
)
def test_mistakes_are_errors(render, template, message):
    with pytest.raises(ProjectError, match=message):
        render(template)


@pytest.mark.parametrize(
    "reference",
    ["x.__class__", "x.upper()", "year.real", "since.isoformat()", "project.members", "project.basedir.exists()",
     "System.getenv('A').__len__()", "job.parameters.clear()", "job.targets.append(1)"],
)  # fmt: skip
def test_python_attributes_are_out_of_reach(render, reference):
    with pytest.raises(ProjectError, match="has no member"):
        render(f"${reference}")


@pytest.mark.parametrize("argument", ["$x", "${nope}", "a ## b", "#if(", r"\$x"])
def test_job_arguments_are_never_evaluated(render, argument):
    assert render('$text #set($copy = "$text")$copy', f"text={argument}") == f"{argument} {argument}"


class SecretsManager(BaseHTTPRequestHandler):
    def do_POST(self):
        known = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["SecretId"] == "db"
        body = {"SecretString": '{"pass": "hunter-two"}'} if known else {"__type": "ResourceNotFoundException"}
        self.send_response(200 if known else 400)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def test_aws_secrets_are_read_and_then_masked(render, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), SecretsManager) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL_SECRETS_MANAGER", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "made-up")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert render("$AwsSecretsManager.getSecret('db', 'pass', 'eu-west-1')") == "hunter-two"
            with pytest.raises(ProjectError, match="cannot read the AWS secret 'other'"):
                render("$AwsSecretsManager.getSecret('other', 'eu-west-1')")
        finally:
            server.shutdown()
    assert redact("it is hunter-two") == "it is ***"
