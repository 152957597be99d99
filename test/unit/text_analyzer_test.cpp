#include <gtest/gtest.h>

#include <map>

#include "core/base/random.h"
#include "core/error.h"
#include "core/text/document.h"
#include "core/text/highlight.h"

namespace braid::text {
namespace {

std::unique_ptr<Analyzer> analyzer_for(std::string_view language) {
    const std::vector<std::string> stop_words{"the", "of", "a", "s", "t", "für"};
    return make_analyzer(language, stop_words);
}

std::string terms(std::string_view text, std::string_view language = "english") {
    std::string joined;
    analyzer_for(language)->analyze(text, Offsets::no, 0, [&](const Token& token) {
        joined.append(joined.empty() ? "" : " ").append(token.term);
    });
    return joined;
}

bool finds(std::string_view words, std::vector<std::string_view> fields,
           std::string_view language = "english") {
    const auto analyzer = analyzer_for(language);
    const Query query = parse_query(words, Syntax::websearch, *analyzer);
    RowMatcher matcher(query);
    matcher.read(fields, *analyzer, {});
    return matcher.matches();
}

std::string marked(std::string_view text, std::string_view words, uint32_t max_words = 0) {
    const auto analyzer = analyzer_for("english");
    return highlight(text, parse_query(words, Syntax::websearch, *analyzer), *analyzer,
                     {"[", "]", max_words});
}

TEST(TextAnalyzer, StemsAndDropsStopWords) {
    EXPECT_EQ(terms("The Running of the Bulls' horns, @AZ[`az{"), "run bull horn az az");
    EXPECT_EQ(terms("Running dogs", "none"), "running dogs");
    EXPECT_EQ(terms("КНИГАМИ", "russian"), "книг");
}

TEST(TextAnalyzer, KeepsCodesWholeAndInParts) {
    EXPECT_EQ(terms("XJ-4400, v1.2.3."), "xj 4400 xj-4400 xj4400 v 1 v1 2 3 v1.2.3");
    EXPECT_EQ(terms("max_wal_size std::sort C++ a+b"),
              "max wal size max_wal_size std sort std::sort stdsort c c++ b");
    EXPECT_EQ(terms("A&T, R&D & B"), "a&t at r d r&d rd b");
    EXPECT_EQ(terms("128GB WH1000XM4"), "128 gb 128gb wh 1000 xm 4 wh1000xm4");
}

TEST(TextAnalyzer, LeavesHashesWhole) {
    for (const char* hash :
         {"3f9c2ed", "d41d8cd98f00b204e9800998ecf8427e", "zm9vymfy7q2x1", "qwxhzgrpbjpvcgvuihnlc2ftzq"})
        EXPECT_EQ(terms(hash), hash);
}

// The score of each text, with these as the corpus; 0 if it does not match.
std::vector<Points> scores(std::string_view words, Syntax syntax,
                           const std::vector<std::string_view>& texts) {
    const auto analyzer = analyzer_for("english");
    const Query query = parse_query(words, syntax, *analyzer);
    RowMatcher row(query);
    Statistics statistics{0, 0, std::vector<uint64_t>(query.terms.size())};
    for (const std::string_view& text : texts) {
        row.read({&text, 1}, *analyzer, {});
        row.count_in(statistics);
    }
    const Scorer scorer(query, statistics, 1.2, 0.75, 1);
    std::vector<Points> points;
    for (const std::string_view& text : texts) {
        row.read({&text, 1}, *analyzer, {});
        points.push_back(row.points(scorer));
    }
    return points;
}

TEST(TextQuery, EachSpellingOfACodeFindsTheOthers) {
    const std::vector<std::vector<std::string_view>> codes{
        {"XJ-4400", "xj4400", "XJ 4400", "xj_4400", "XJ/4400"},
        {"128GB", "128 GB", "128-gb"},
        {"Wi-Fi", "wifi", "WI\u2011FI"},
        {"e-mails", "email", "E-Mail"},
        {"WH-1000XM4", "wh1000xm4", "WH 1000 XM4", "WH1000-XM4"},
        {"AB-C123", "abc123"},
        {"S-24", "s24"},
        {"1.5mm", "1.5 mm", "1.5-mm"},
        {"978-3-16-148410-0", "9783161484100"},
        {"max_wal_size", "max-wal-size"},
        {"Node.js", "nodejs"},
        {"SM-G991B/DS", "smg991bds"},
        {"550e8400-e29b-41d4-a716-44665544abed", "550e8400e29b41d4a71644665544abed"},
        {"Größe42", "grosse 42"}};
    for (const auto& spellings : codes) {
        for (const std::string_view words : spellings) {
            for (const Syntax syntax : {Syntax::any_word, Syntax::websearch}) {
                const std::vector<Points> points = scores(words, syntax, spellings);
                for (size_t i = 0; i < points.size(); ++i)
                    EXPECT_GT(points[i], 0) << words << " in " << spellings[i];
            }
        }
    }
}

TEST(TextQuery, OtherCodesAndNumbersStayApart) {
    for (const auto& [words, text] :
         std::vector<std::pair<std::string_view, std::string_view>>{{"15", "1.5"},
                                                                    {"15", "1-5"},
                                                                    {"12", "1/2"},
                                                                    {"xj4400", "XJ-4401"},
                                                                    {"xj4400", "4400 XJ"},
                                                                    {"sku1", "sku12"},
                                                                    {"s24", "24"},
                                                                    {"s24", "A24"},
                                                                    {"128GB", "128 MB, 1 GB"}}) {
        for (const Syntax syntax : {Syntax::any_word, Syntax::websearch})
            EXPECT_EQ(scores(words, syntax, {text})[0], 0) << words << " in " << text;
    }
    EXPECT_FALSE(finds("v1.23", {"v1.2.3"}));
    EXPECT_FALSE(finds("v1.2.3", {"v1.23"}));
}

TEST(TextQuery, TheExactCodeRanksFirst) {
    const std::vector<std::string_view> texts{"pump XJ-4400", "pump XJ4400", "pump XJ 4400", "XJ-4401",
                                              "4400"};
    const std::vector<Points> points = scores("XJ-4400", Syntax::any_word, texts);
    EXPECT_GT(points[0], points[1]);
    EXPECT_GT(points[1], points[2]);
    EXPECT_GT(points[2], std::max(points[3], points[4]));
    const std::vector<Points> closed = scores("xj4400", Syntax::any_word, texts);
    EXPECT_GT(closed[1], closed[0]);
    EXPECT_GT(closed[0], closed[2]);
}

TEST(TextQuery, SyntaxAppliesToEachSpelling) {
    const std::vector<std::string_view> text{"fast wifi router XJ4400 with 128 GB, by email to Maxwell"};
    for (const char* words : {"wi-fi e-mail router", "\"fast wi-fi router\"", "\"router xj-4400 with 128GB\"",
                              "xj-44*", "xj44*", "4400", "cat wi-fi or e-mail", "router -xj-4401"})
        EXPECT_TRUE(finds(words, text)) << words;
    for (const char* words :
         {"wi-fi cat", "router -wi-fi", "router -128gb", "\"wi-fi fast\"", "max_w*", "xj-44-*", "xj-45*"})
        EXPECT_FALSE(finds(words, text)) << words;
    EXPECT_TRUE(finds("xj44* wif*", {"XJ-4400 Wi-Fi"}));
    EXPECT_EQ(marked("Wi-Fi XJ4400, 128 GB", "wifi xj-4400 128gb"), "[Wi-Fi] [XJ4400], [128] [GB]");
    EXPECT_EQ(marked("x y z disk 128GB x", "disk", 3), "...z [disk] 128GB...");

    std::string many;
    for (int i = 0; i < 100; ++i)
        many += "wi-fi ";
    EXPECT_LE(parse_query(many, Syntax::websearch, *analyzer_for("none")).alternatives.size(), 64U);
    EXPECT_TRUE(finds(many, {"Wi-Fi"}));
}

TEST(TextQuery, AnyCodeFindsItselfAndKeepsPositionsInOrder) {
    static constexpr std::string_view kPieces[] = {"ed", "s", "x", "1",      "234", "-",
                                                   "-",  ".", "_", "\u0301", "é",   "++"};
    const auto analyzer = analyzer_for("english");
    Random random(2);
    for (int i = 0; i < 20000; ++i) {
        std::string code = random.below(2) == 0 ? "ed" : "7";
        for (uint64_t n = random.below(9); n > 0; --n)
            code += kPieces[random.below(std::size(kPieces))];
        std::map<std::string, uint32_t> last;
        analyzer->analyze(code, Offsets::no, 0, [&](const Token& token) {
            ASSERT_LE(std::exchange(last[std::string(token.term)], token.position), token.position) << code;
        });
        const std::string text = "pump " + code + " x";
        const std::string_view field = text;
        for (const Syntax syntax : {Syntax::any_word, Syntax::websearch}) {
            const Query query = parse_query(code, syntax, *analyzer);
            RowMatcher row(query);
            row.read({&field, 1}, *analyzer, {});
            ASSERT_TRUE(row.matches()) << code;
        }
    }
}

TEST(TextAnalyzer, PastedTextMatchesItsPlainSpelling) {
    EXPECT_EQ(terms("ﬁle of\u00ADfice\u00A0XJ\u20114400 XJ\u20134400 John’s Java™ ＡＢ１２ wo\u200Brd"),
              terms("file office XJ-4400 XJ-4400 John's Java AB12 word"));
    EXPECT_EQ(terms("Résumés cafe\u0301 Straße İstanbul Łódź"), terms("resumes cafe strasse istanbul lodz"));
    EXPECT_EQ(terms("كَتَبَ", "none"), "كتب");
}

TEST(TextAnalyzer, FoldsAccentsByLanguage) {
    EXPECT_FALSE(finds("ano", {"año"}, "spanish"));
    EXPECT_FALSE(finds("har", {"här"}, "swedish"));
    EXPECT_FALSE(finds("мои", {"мой"}, "none"));
    EXPECT_TRUE(finds("informacion", {"información"}, "spanish"));
    EXPECT_TRUE(finds("informações", {"informação"}, "portuguese"));
    EXPECT_TRUE(finds("eleves", {"l'élève"}, "french"));
}

TEST(TextAnalyzer, SplitsUnspacedScripts) {
    EXPECT_EQ(terms("東京の寺"), "東京 東 京の 京 の寺 寺");

    EXPECT_EQ(terms("한국어 SQL入門"), "한국 국어 sql 入門 入 門");
    EXPECT_EQ(terms("ภาษาไทยง่าย"), "ภาษา ไทย ง่าย");
}

TEST(TextAnalyzer, KeepsLongWordsApart) {
    const std::string stem(500, 'x');
    EXPECT_LE(terms(stem).size(), kMaxTermBytes);
    EXPECT_TRUE(finds(stem + 'a', {stem + 'a'}));
    EXPECT_FALSE(finds(stem + 'a', {stem + 'b'}));
}

TEST(TextAnalyzer, CountsPositionsAcrossPieces) {
    std::string text;
    for (int i = 0; i < 30000; ++i)
        text += "naïve ";
    uint32_t count = 0;
    analyzer_for("english")->analyze(text, Offsets::yes, 0, [&](const Token& token) {
        ASSERT_EQ(token.position, count++);
        ASSERT_EQ(text.substr(token.begin, token.end - token.begin), "naïve");
    });
    EXPECT_EQ(count, 30000U);
}

TEST(TextQuery, WebsearchSyntax) {
    const std::vector<std::string_view> text{"The state of the art in running T-34 disks"};
    for (const char* words :
         {"art state", "\"state of the art\"", "“running t-34”", "cat or art", "-cat", "dis*", "running*",
          "art -\"art state\"", "cat dog or art disk", "or art or", "\"state of a art"})
        EXPECT_TRUE(finds(words, text)) << words;
    for (const char* words :
         {"art cat", "\"state art\"", "art -disk", "-dis*", "t-35", "the", "", "-", "\"\"", "*"})
        EXPECT_FALSE(finds(words, text)) << words;
    EXPECT_FALSE(finds("\"red wine\"", {"red", "wine"}));
    EXPECT_TRUE(finds("C++", {"written in C/C++"}));
    EXPECT_FALSE(finds("C++", {"written in C"}));
    EXPECT_TRUE(finds("T-34", {"T-34-85"}));
    EXPECT_TRUE(finds("Medizin fur Kinder", {"Medizin für Kinder"}, "german"));
    EXPECT_TRUE(finds("max_w*", {"max_wal_size"}));
    EXPECT_TRUE(finds("東京都", {"東京都の天気"}));
    EXPECT_FALSE(finds("東京都", {"東京と京都"}));
}

TEST(TextQuery, SyntaxMayBeFullWidth) {
    for (const char* words : {"ｃａｔ　ＯＲ　ａｒｔ", "ａｒｔ　－ｃａｔ", "（ｄｉｓ＊）", "＂art disks＂"})
        EXPECT_TRUE(finds(words, {"art disks"})) << words;
    for (const char* words : {"ａｒｔ　－ｄｉｓｋ", "＂disks art＂", "art ｏｒｅ disk"})
        EXPECT_FALSE(finds(words, {"art disks"})) << words;
}

TEST(TextQuery, HanCharactersScoreButOnlyLoneOnesMatch) {
    const auto analyzer = analyzer_for("none");
    const Query query = parse_query("東京の寺", Syntax::any_word, *analyzer);
    const Scorer scorer(query, {10, 50, std::vector<uint64_t>(query.terms.size(), 1)}, 1.2, 0, 1);
    RowMatcher row(query);
    const auto points = [&](std::string_view text) {
        row.read({&text, 1}, *analyzer, {});
        return row.points(scorer);
    };
    EXPECT_EQ(points("北京"), 0);
    EXPECT_GT(points("寺院"), 0);
    EXPECT_GT(points("北京 寺院"), points("寺院"));
    EXPECT_EQ(highlight("北京と東京", query, *analyzer, {"[", "]"}), "北京と[東京]");
}

TEST(TextQuery, AnyBytesAreAQueryAndAText) {
    static constexpr std::string_view kPieces[] = {"a", "or", " ",      "\"", "-",    "*",    "_",      ":",
                                                   "+", "#",  "東",     "é",  "\xE6", "\xFF", "\u0301", "ﷺ",
                                                   "™", "ไ",  "\u200B", "ｸ",  "ﾞ",    "b"};
    const auto analyzer = analyzer_for("french");
    Random random(1);
    for (int i = 0; i < 5000; ++i) {
        std::string text;
        for (uint64_t n = random.below(12); n > 0; --n)
            text += kPieces[random.below(std::size(kPieces))];
        const Query query = parse_query(text, Syntax::websearch, *analyzer);
        ASSERT_EQ(highlight(text, query, *analyzer, {"", "", 0, false}), text);
        ASSERT_LE(highlight(text, query, *analyzer, {"", "", 2, false}).size(), text.size() + 6);
    }
}

TEST(TextQuery, RefusesPastItsLimits) {
    const auto analyzer = analyzer_for("english");
    std::string words;
    for (size_t i = 0; i <= kMaxQueryTerms; ++i)
        words += "x ";
    EXPECT_THROW(parse_query(words, Syntax::any_word, *analyzer), Error);
    EXPECT_THROW(parse_query(std::string(kMaxQueryBytes + 1, ' '), Syntax::websearch, *analyzer), Error);
}

TEST(TextHighlight, MarksTheOriginalSpelling) {
    EXPECT_EQ(marked("Ｄisks <b> & XJ-4400 ﬁles", "disk xj-4400 file"),
              "[Ｄisks] &lt;b&gt; &amp; [XJ-4400] [ﬁles]");
    EXPECT_EQ(marked("東京都の天気", "東京都"), "[東京都]の天気");
    EXPECT_EQ(marked("red car, red wine", "\"red wine\" -car"), "red car, [red] [wine]");
}

TEST(TextHighlight, ChoosesTheStretchWithMostTerms) {
    EXPECT_EQ(marked("disk disk disk 1 2 3 4 disk full 5 6 7", "disk full", 4), "...4 [disk] [full] 5...");
    EXPECT_EQ(marked("1 2 3 4 5", "disk", 2), "1 2...");
}

TEST(FieldWeightsList, IsCanonical) {
    EXPECT_EQ(FieldWeights("{2.50, 0.5, 1}").to_string(), "2.5,0.5");
    EXPECT_EQ(FieldWeights("1,1").to_string(), "");
    for (const char* list : {"0", "-1", "2,", "nan", "1e9", "0.0001", "x"})
        EXPECT_THROW(FieldWeights{list}, Error) << list;
}

}  // namespace
}  // namespace braid::text
